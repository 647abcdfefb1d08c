#include "pg/live/catalog/stream_index.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "pg/live/catalog/tags.h"

int stream_index_column(const StreamIndex *index, const char *name)
{
    FOR_EACH (column, index->columns)
        if (strcmp(column->name, name) == 0)
            return (int)(column - index->columns.items);
    return NO_COLUMN;
}

static bool add_column(StreamIndex *index, const char *name)
{
    if (stream_index_column(index, name) != NO_COLUMN)
        return true;
    const AttrNumber number = get_attnum(index->table, name);
    IndexedColumn column = {.name = pstrdup(name)};
    if (number <= 0)
        return false;
    get_atttypetypmodcoll(index->table, number, &column.type, &(int32){0}, &column.collation);
    get_typlenbyval(column.type, &column.length, &column.by_value);
    PUSH(index->columns) = column;
    return true;
}

static bool layout_fits_table(const StreamIndex *index, const StreamLayout *layout)
{
    const IndexedColumn *columns = index->columns.items;
    for (int i = 0; i < layout->tag_count; i++)
        if (layout->tags[i] == NO_COLUMN ||
            !can_be_tag(columns[layout->tags[i]].type, columns[layout->tags[i]].collation))
            return false;
    return layout->stamp != NO_COLUMN && columns[layout->stamp].type == TIMESTAMPTZOID &&
           (layout->value == NO_COLUMN || can_be_plain_value(columns[layout->value].type)) &&
           (layout->key == NO_COLUMN ||
            can_be_plain_key(columns[layout->key].type, columns[layout->key].collation));
}

static bool add_layout(StreamIndex *index, const char *key, const PlainStream *stream)
{
    FOR_EACH (layout, index->layouts)
        if (layout->number == stream->layout)
            return true;
    StreamLayout layout = {.number = stream->layout,
                           .key = stream_index_column(index, key),
                           .stamp = stream_index_column(index, stream->stamp),
                           .value = stream_index_column(index, stream->value),
                           .tag_count = stream->tag_count};
    for (int i = 0; i < stream->tag_count; i++)
        layout.tags[i] = stream_index_column(index, stream->tags[i].column);
    /* A generated column that is not stored is not among those that a monitor uses. */
    if ((*key && layout.key == NO_COLUMN) || (*stream->value && layout.value == NO_COLUMN) ||
        !layout_fits_table(index, &layout))
        return false;
    PUSH(index->layouts) = layout;
    return true;
}

static void add_reader(StreamIndex *index, const PlainStream *stream, int reader)
{
    const HASHCTL shape = {.keysize = sizeof(uint64),
                           .entrysize = sizeof(IndexedStream),
                           .hcxt = CurrentMemoryContext};
    bool exists;
    if (!index->streams)
        index->streams =
            hash_create("predrel streams", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    IndexedStream *entry = hash_search(index->streams, &stream->number, HASH_ENTER, &exists);
    if (!exists)
        *entry = (IndexedStream){.number = stream->number};
    entry->skips_null_aloud |= !stream->is_signal;
    if (entry->readers.count == 0 || LAST(entry->readers) != reader)
        PUSH(entry->readers) = reader;
}

bool stream_index_add(StreamIndex *index, Jsonb *stored, int reader)
{
    MemoryContextReset(index->scratch);
    MemoryContext caller = MemoryContextSwitchTo(index->scratch);
    const PlainStreams *streams = plain_streams_read(stored);
    ListCell *cell;
    MemoryContextSwitchTo(caller);
    foreach (cell, streams->columns)
        if (!add_column(index, lfirst(cell)))
            return false;
    FOR_EACH (stream, streams->all)
        if (!add_layout(index, streams->key, stream))
            return false;
    FOR_EACH (stream, streams->all)
        add_reader(index, stream, reader);
    return true;
}

uint64 stream_number_add_value(uint64 number, Oid type, Datum value)
{
    char digits[MAXINT8LEN + 1];
    if (type == UUIDOID)
        return stream_number_add(number, DatumGetPointer(value), UUID_LEN);
    if (type == TEXTOID || type == VARCHAROID) {
        const text *string = DatumGetTextPP(value);
        return stream_number_add(number, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
    }
    const int64 integer = type == INT8OID   ? DatumGetInt64(value)
                          : type == INT4OID ? DatumGetInt32(value)
                                            : DatumGetInt16(value);
    return stream_number_add(number, digits, pg_lltoa(integer, digits));
}

const IndexedStream *stream_index_find(const StreamIndex *index, const StreamLayout *layout,
                                       const NullableDatum *row)
{
    uint64 number = layout->number;
    for (int i = 0; i < layout->tag_count; i++) {
        const int column = layout->tags[i];
        if (row[column].isnull)
            return NULL;
        number =
            stream_number_add_value(number, index->columns.items[column].type, row[column].value);
    }
    return index->streams ? hash_search(index->streams, &number, HASH_FIND, NULL) : NULL;
}
