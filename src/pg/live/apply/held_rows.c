#include "pg/live/apply/held_rows.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/live/store/xact_buffer.h"
#include "pg/rows/key_identity.h"
#include "pg/scan/fast_expr.h"
#include "pg/types/datums.h"
#include "pg/types/numbers.h"

#define MAX_HELD_BYTES ((size_t)16 * 1024 * 1024)
#define MAX_HELD_KEYS 32768

static List *tables = NIL;
static bool is_closed = false;

HeldRows *held_rows_for(const Readers *readers)
{
    ListCell *cell;
    foreach (cell, is_closed ? NIL : tables) {
        HeldRows *held = lfirst(cell);
        if (held->readers->table != readers->table)
            continue;
        /* Only this transaction can start or end a monitor, and to do so releases the rows. */
        return !held->is_released || held->readers == readers ? held : NULL;
    }
    /* To write a sleep record could fail a serializable transaction. */
    if (is_closed || !readers->streams.streams || IsolationIsSerializable())
        return NULL;
    MemoryContext memory =
        AllocSetContextCreate(TopTransactionContext, "predrel held rows", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    HeldRows *held = NEW(HeldRows);
    *held = (HeldRows){.readers = readers, .memory = memory, .first_without_key = -1};
    RESERVE(held->values, readers->streams.columns.count);
    RESERVE(held->readings, 1);
    RESERVE(held->keys, 1);
    RESERVE(held->handovers, 1);
    tables = lappend(tables, held);
    MemoryContextSwitchTo(caller);
    return held;
}

static bool is_same_key(const HeldRows *held, const HeldKey *key, int column, Datum value)
{
    if (key->column != column || column == NO_COLUMN)
        return key->column == column;
    const IndexedColumn *described = &held->readers->streams.columns.items[column];
    return datum_image_eq(key->value, value, described->by_value, described->length);
}

/* Most transactions have one key, and need no table of them. */
static HeldKey *place_for_key(HeldRows *held, int column, Datum value, bool *exists)
{
    const HASHCTL shape = {
        .keysize = sizeof(uint64), .entrysize = sizeof(HeldKey), .hcxt = held->memory};
    const IndexedColumn *columns = held->readers->streams.columns.items;
    *exists = held->keys.count > 0 && is_same_key(held, held->keys.items[0], column, value);
    if (held->keys.count == 0 || *exists)
        return *exists ? held->keys.items[0] : MemoryContextAlloc(held->memory, sizeof(HeldKey));
    if (!held->key_table)
        held->key_table =
            hash_create("predrel held keys", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    uint64 hash =
        column == NO_COLUMN ? 0 : stream_number_add_value(column, columns[column].type, value);
    for (;; hash++) {
        HeldKey *key = hash_search(held->key_table, &hash, HASH_ENTER, exists);
        if (!*exists || is_same_key(held, key, column, value))
            return key;
    }
}

/* Returns NULL for a NULL key. */
static HeldKey *note_key(HeldRows *held, int column, const NullableDatum *row)
{
    const Datum value = column == NO_COLUMN ? 0 : row[column].value;
    bool exists;
    if (column != NO_COLUMN && row[column].isnull)
        return NULL;
    HeldKey *key = place_for_key(held, column, value, &exists);
    if (exists)
        return key;
    key->column = column;
    key->stored = (SleepKey){held->readers->table, "", NO_KEY_IDENTITY};
    if (column != NO_COLUMN) {
        const IndexedColumn *described = &held->readers->streams.columns.items[column];
        MemoryContext caller = MemoryContextSwitchTo(held->memory);
        key->value = datumCopy(value, described->by_value, described->length);
        key->stored.column = described->name;
        key->stored.identity = key_identity_of_text(datum_print(described->type, value));
        MemoryContextSwitchTo(caller);
    }
    return PUSH(held->keys) = key;
}

static double number_of(Oid type, Datum value)
{
    double decimal;
    if (type == NUMERICOID)
        return decimal_of_short_numeric(value, &decimal) ? decimal : NAN;
    if (type == BOOLOID || type == FLOAT8OID)
        return type == BOOLOID ? DatumGetBool(value) : DatumGetFloat8(value);
    return DatumGetFloat8(
        fast_expr_apply_slowly(&(FastExpr){.kind = PROBE_TO_FLOAT8, .type = type}, value));
}

static SkippedReading reading_of(const StreamIndex *index, const StreamLayout *layout,
                                 const NullableDatum *row)
{
    if (row[layout->stamp].isnull || layout->value == NO_COLUMN || row[layout->value].isnull)
        return (SkippedReading){.value = NAN};
    return (SkippedReading){
        DatumGetTimestampTz(row[layout->stamp].value),
        number_of(index->columns.items[layout->value].type, row[layout->value].value)};
}

/* A signal ignores such a row, as a wide table has many. */
static bool is_ignored(const IndexedStream *stream, const StreamLayout *layout,
                       const NullableDatum *row)
{
    return !stream->skips_null_aloud && row[layout->value].isnull && !row[layout->stamp].isnull &&
           (layout->key == NO_COLUMN || !row[layout->key].isnull);
}

bool held_rows_take(HeldRows *held, TupleTableSlot *row, const AttrNumber *columns, bool is_insert)
{
    const StreamIndex *index = &held->readers->streams;
    const int width = index->columns.count;
    const int reading_count = held->readings.count;
    const bool has_many_keys = held->keys.count >= MAX_HELD_KEYS;
    if (!is_insert || held->size >= MAX_HELD_BYTES || has_many_keys || is_closed)
        held_rows_release(held);
    if (has_many_keys || is_closed)
        return false;
    RESERVE(held->values, held->values.count + width);
    NullableDatum *values = held->values.items + held->values.count;
    for (int i = 0; i < width; i++)
        values[i].value = slot_getattr(row, columns[i], &values[i].isnull);
    FOR_EACH (layout, index->layouts) {
        const IndexedStream *stream = stream_index_find(index, layout, values);
        if (!stream || is_ignored(stream, layout, values))
            continue;
        HeldKey *key = note_key(held, layout->key, values);
        if (!held->is_released)
            PUSH(held->readings) = (HeldReading){.stream = stream,
                                                 .key = key,
                                                 .row = held->row_count,
                                                 .tag = xact_tag(),
                                                 .reading = reading_of(index, layout, values)};
    }
    if (held->is_released || held->readings.count == reading_count)
        return !held->is_released;
    for (int i = 0; i < width; i++)
        if (!values[i].isnull)
            values[i].value = copy_column(values[i].value,
                                          TupleDescAttr(row->tts_tupleDescriptor, columns[i] - 1),
                                          held->memory, &held->size);
    held->size += sizeof(NullableDatum) * width +
                  sizeof(HeldReading) * (held->readings.count - reading_count);
    held->values.count += width;
    held->row_count++;
    return true;
}

static void hand_over(HeldRows *held, Handover handover, SubTransactionId tag)
{
    const Readers *readers = held->readers;
    if (!held->recipients)
        held->recipients =
            MemoryContextAllocZero(held->memory, sizeof(HeldRecipient) * readers->all.count);
    tap_take_held_row(&held->recipients[handover.reader].tap, readers, handover.reader,
                      held->values.items + (ptrdiff_t)handover.row * readers->streams.columns.count,
                      tag);
    held->recipients[handover.reader].next_row = handover.row + 1;
}

/* After a cancel, another call goes on where this one has stopped. */
void held_rows_release(HeldRows *held)
{
    FOR_EACH (each, held->readings) {
        CHECK_FOR_INTERRUPTS();
        FOR_EACH (reader, each->stream->readers)
            if (!held->recipients || held->recipients[*reader].next_row <= each->row)
                hand_over(held, (Handover){each->row, *reader}, each->tag);
    }
    held->readings.count = 0;
    held->is_released = true;
}

void held_rows_release_all(void)
{
    ListCell *cell;
    foreach (cell, is_closed ? NIL : tables)
        held_rows_release(lfirst(cell));
}

void held_rows_roll_back(SubTransactionId subtransaction)
{
    ListCell *cell;
    foreach (cell, tables) {
        HeldRows *held = lfirst(cell);
        while (held->readings.count > 0 && LAST(held->readings).tag >= subtransaction)
            held->readings.count--;
    }
}

static int compare_tables(const ListCell *a, const ListCell *b)
{
    return compare64(((HeldRows *)lfirst(a))->readers->table,
                     ((HeldRows *)lfirst(b))->readers->table);
}

static int compare_keys(const void *a, const void *b, void *unused)
{
    return sleep_key_compare(&(*(HeldKey *const *)a)->stored, &(*(HeldKey *const *)b)->stored);
}

List *held_rows_close(void)
{
    ListCell *cell;
    if (is_closed)
        return NIL;
    foreach (cell, tables) {
        HeldRows *held = lfirst(cell);
        /* A release may have been cut short. */
        if (held->recipients)
            held_rows_release(held);
        FOR_EACH (key, held->keys)
            (*key)->first = -1;
        for (int i = held->readings.count - 1; i >= 0; i--) {
            HeldReading *each = &held->readings.items[i];
            int *first = each->key ? &each->key->first : &held->first_without_key;
            each->next = *first;
            *first = i;
        }
        host_sort(held->keys.items, held->keys.count, sizeof(HeldKey *), compare_keys, NULL);
    }
    is_closed = true;
    list_sort(tables, compare_tables);
    return tables;
}

void held_rows_hand_on(bool gives_all)
{
    ListCell *cell;
    foreach (cell, tables) {
        HeldRows *held = lfirst(cell);
        if (gives_all)
            held_rows_release(held);
        for (int i = 0; !gives_all && i < held->handovers.count; i++)
            hand_over(held, held->handovers.items[i], xact_tag());
        held->readings.count = 0;
    }
}

void held_rows_forget(void)
{
    tables = NIL;
    is_closed = false;
}
