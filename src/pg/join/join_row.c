#include "pg/join/join_row.h"

#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"

static inline bool is_expanded(Column column, Datum value)
{
    return column.length == -1 && VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value));
}

static inline size_t value_size(Column column, Datum value)
{
    if (column.length > 0)
        return column.by_value ? sizeof(Datum) : (size_t)column.length;
    return is_expanded(column, value) ? EOH_get_flat_size(DatumGetEOHP(value))
                                      : datumGetSize(value, false, column.length);
}

size_t join_row_size_slowly(const LooseRow *loose)
{
    size_t size = sizeof(JoinRow) + (loose->time ? sizeof(TimeValue) : 0);
    size_t flags = 0;
    for (int i = 0; i < loose->columns->count; i++) {
        Column column = loose->columns->items[i];
        if (loose->nulls[column.index])
            flags = loose->columns->count;
        else
            size += MAXALIGN(value_size(column, loose->values[column.index]));
    }
    size += MAXALIGN(flags);
    if (!AllocSizeIsValid(size))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a row of %zu bytes is too large for a sweep join", size),
                errhint("Select less, or turn predrel.enable_plan_nodes off."));
    return size;
}

/* Zeroes the padding, which can go to a file. */
static inline void *take_room(char **next, size_t size)
{
    char *room = *next;
    *next += MAXALIGN(size);
    memset(*next - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
    return room;
}

void join_row_pack_slowly(JoinRow *room, size_t size, const LooseRow *loose)
{
    const Columns *columns = loose->columns;
    const bool *nulls = loose->nulls;
    bool has_nulls = false;
    for (int i = 0; i < columns->count; i++)
        has_nulls |= nulls[columns->items[i].index];
    *room = (JoinRow){loose->extent, loose->group, size, loose->time != NULL, has_nulls};

    char *next = (char *)(room + 1);
    if (loose->time)
        *(TimeValue *)take_room(&next, sizeof(TimeValue)) = *loose->time;
    bool *flags = has_nulls ? take_room(&next, columns->count) : NULL;
    for (int i = 0; i < columns->count; i++) {
        Column column = columns->items[i];
        if (flags)
            flags[i] = nulls[column.index];
        if (nulls[column.index])
            continue;
        Datum value = loose->values[column.index];
        size_t length = value_size(column, value);
        void *place = take_room(&next, length);
        if (column.by_value)
            *(Datum *)place = value;
        else if (is_expanded(column, value))
            EOH_flatten_into(DatumGetEOHP(value), place, length);
        else
            memcpy(place, DatumGetPointer(value), length);
    }
    ASSERT(next == (char *)room + size);
}

void join_row_unpack(const JoinRow *row, const Columns *columns, Datum *values, bool *nulls)
{
    const char *flags = (const char *)(row + 1) + (row->has_time ? sizeof(TimeValue) : 0);
    const char *next = flags + (row->has_nulls ? MAXALIGN(columns->count) : 0);
    for (int i = 0; i < columns->count; i++) {
        Column column = columns->items[i];
        nulls[column.index] = row->has_nulls && flags[i];
        if (nulls[column.index])
            continue;
        values[column.index] = column.by_value ? *(const Datum *)next : PointerGetDatum(next);
        next += MAXALIGN(value_size(column, values[column.index]));
    }
    ASSERT(next == (const char *)row + row->size);
}
