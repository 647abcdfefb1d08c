#include "pg/live/store/state_parts.h"

#include "port/pg_bswap.h"

#include "core/time/moment.h"

/* In place of the version with which a whole state begins. */
#define LIST_OF_PARTS 0
#define MAX_WHOLE_SIZE 16384
#define MIN_PART_SIZE 1024
#define MAX_PART_SIZE 7000 /* it fits into a page */
#define CUT_BITS 11

static int compare_numbers(const void *a, const void *b, void *unused)
{
    return compare64(((const StatePart *)a)->number, ((const StatePart *)b)->number);
}

static int compare_contents(const void *left, const void *right, void *unused)
{
    const StatePart *a = left;
    const StatePart *b = right;
    return a->size != b->size ? a->size - b->size : memcmp(a->bytes, b->bytes, a->size);
}

static StatePart *find_part(const StateParts *parts, const StatePart *wanted, Comparator compare)
{
    return parts->stored.count == 0 ? NULL
                                    : bsearch_arg(wanted, parts->stored.items, parts->stored.count,
                                                  sizeof(StatePart), compare, NULL);
}

static void read_stored(StateParts *parts)
{
    OwnTable table = own_table_open(TABLE_STATE_PART, AccessShareLock);
    OwnScan scan = own_scan_in_order(
        &table, 2, (Datum[]){Int32GetDatum(parts->monitor), CStringGetTextDatum(parts->identity)},
        0, PG_INT64_MAX, ForwardScanDirection);
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));) {
        const bytea *bytes = DatumGetByteaPCopy(row->tts_values[PART_BYTES]);
        PUSH(parts->stored) =
            (StatePart){DatumGetInt64(row->tts_values[PART_NUMBER]), (const uint8 *)VARDATA(bytes),
                        (int)VARSIZE(bytes) - VARHDRSZ, row->tts_tid};
    }
    own_scan_end(&scan);
    own_table_close(&table);
}

const bytea *state_parts_read(StateParts *parts, const bytea *stored)
{
    const int size = (int)VARSIZE(stored) - VARHDRSZ;
    StringInfoData whole;
    if (size == 0 || *VARDATA(stored) != LIST_OF_PARTS)
        return stored;
    read_stored(parts);
    initStringInfo(&whole);
    appendStringInfoSpaces(&whole, VARHDRSZ);
    for (int place = 1; place + (int)sizeof(int64) <= size; place += sizeof(int64)) {
        uint64 number;
        memcpy(&number, VARDATA(stored) + place, sizeof(number));
        const StatePart *part =
            find_part(parts, &(StatePart){(int64)pg_ntoh64(number)}, compare_numbers);
        /* The driver refuses this, where that makes only its key stale. */
        if (!part)
            return stored;
        appendBinaryStringInfo(&whole, (const char *)part->bytes, part->size);
    }
    SET_VARSIZE(whole.data, whole.len);
    return (const bytea *)whole.data;
}

/* The hash depends only on the last 64 bytes. */
static int size_of_next_part(const uint8 *bytes, int left)
{
    uint64 hash = 0;
    for (int size = 1; size < Min(left, MAX_PART_SIZE); size++) {
        hash = (hash << 1) + (bytes[size - 1] + 1) * UINT64CONST(0x9E3779B97F4A7C15);
        if (size >= MIN_PART_SIZE &&
            (hash * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - CUT_BITS) == 0)
            return size;
    }
    return Min(left, MAX_PART_SIZE);
}

const bytea *state_parts_write(StateParts *parts, const Bytes *state)
{
    const bool is_whole = state->count <= MAX_WHOLE_SIZE;
    StringInfoData list;
    if (is_whole && parts->stored.count == 0)
        return cstring_to_text_with_len((const char *)state->items, state->count);

    OwnTable table = own_table_open(TABLE_STATE_PART, RowExclusiveLock);
    int64 last_number = parts->stored.count > 0 ? LAST(parts->stored).number : 0;
    host_sort(parts->stored.items, parts->stored.count, sizeof(StatePart), compare_contents, NULL);
    initStringInfo(&list);
    appendStringInfoChar(&list, LIST_OF_PARTS);
    for (int done = 0; done < state->count && !is_whole;) {
        StatePart part = {.bytes = state->items + done,
                          .size = size_of_next_part(state->items + done, state->count - done)};
        StatePart *same = find_part(parts, &part, compare_contents);
        const uint64 number = pg_hton64(same ? same->number : ++last_number);
        if (same)
            same->is_kept = true;
        else
            own_table_insert(&table, PART_BYTES + 1,
                             (NullableDatum[]){{Int32GetDatum(parts->monitor)},
                                               nullable_text(parts->identity),
                                               {Int64GetDatum(last_number)},
                                               nullable_pointer(cstring_to_text_with_len(
                                                   (const char *)part.bytes, part.size))});
        appendBinaryStringInfo(&list, (const char *)&number, sizeof(number));
        done += part.size;
    }
    FOR_EACH (part, parts->stored)
        if (!part->is_kept)
            own_table_delete(&table, part->place);
    own_table_close(&table);
    return is_whole ? cstring_to_text_with_len((const char *)state->items, state->count)
                    : cstring_to_text_with_len(list.data, list.len);
}
