#include "pg/join/join_row.h"

#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"

Columns columns_in_slot(TupleTableSlot *slot, int first, int count)
{
    Columns columns = {count, palloc(count * sizeof(ColumnType)), slot->tts_values + first,
                       slot->tts_isnull + first};
    for (int i = 0; i < count; i++) {
        Form_pg_attribute column = TupleDescAttr(slot->tts_tupleDescriptor, first + i);
        columns.types[i] = (ColumnType){column->attlen, column->attbyval};
    }
    return columns;
}

static inline bool is_expanded(ColumnType type, Datum value)
{
    return type.length == -1 && VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value));
}

static inline size_t value_size(ColumnType type, Datum value)
{
    if (type.length > 0)
        return type.by_value ? sizeof(Datum) : (size_t)type.length;
    return is_expanded(type, value) ? EOH_get_flat_size(DatumGetEOHP(value))
                                    : datumGetSize(value, false, type.length);
}

void join_row_measure(JoinRow *head, const Columns *columns)
{
    size_t size = sizeof(JoinRow);
    bool has_nulls = false;
    for (int i = 0; i < columns->count; i++) {
        if (columns->nulls[i])
            has_nulls = true;
        else
            size += MAXALIGN(value_size(columns->types[i], columns->values[i]));
    }
    size += has_nulls ? MAXALIGN(columns->count) : 0;
    if (!AllocSizeIsValid(size))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a row of %zu bytes is too large for a sweep join", size),
                errhint("Select less, or turn predrel.enable_plan_nodes off."));
    head->size = size;
    head->has_nulls = has_nulls;
}

/* Zeroes the padding, which can go to a file. */
static inline char *take_room(char **next, size_t size)
{
    char *room = *next;
    *next += MAXALIGN(size);
    memset(*next - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
    return room;
}

void join_row_pack(JoinRow *room, const JoinRow *head, const Columns *columns)
{
    char *next = (char *)(room + 1);
    *room = *head;
    if (head->has_nulls)
        memcpy(take_room(&next, columns->count), columns->nulls, columns->count);
    for (int i = 0; i < columns->count; i++) {
        if (columns->nulls[i])
            continue;
        ColumnType type = columns->types[i];
        Datum value = columns->values[i];
        size_t size = value_size(type, value);
        char *place = take_room(&next, size);
        if (type.by_value)
            *(Datum *)place = value;
        else if (is_expanded(type, value))
            EOH_flatten_into(DatumGetEOHP(value), place, size);
        else
            memcpy(place, DatumGetPointer(value), size);
    }
    ASSERT(next == (char *)room + room->size);
}

void join_row_unpack(const JoinRow *row, const Columns *columns)
{
    const char *flags = (const char *)(row + 1);
    const char *next = flags + (row->has_nulls ? MAXALIGN(columns->count) : 0);
    for (int i = 0; i < columns->count; i++) {
        columns->nulls[i] = row->has_nulls && flags[i];
        if (columns->nulls[i])
            continue;
        ColumnType type = columns->types[i];
        columns->values[i] = type.by_value ? *(const Datum *)next : PointerGetDatum(next);
        next += MAXALIGN(value_size(type, columns->values[i]));
    }
    ASSERT(next == (const char *)row + row->size);
}
