#include "pg/live/store/checkpoints.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#define MAX_WAITING_BYTES ((size_t)256 * 1024)

static OwnScan begin_scan(const Checkpoints *checkpoints, const OwnTable *table,
                          const char *identity, Moment from, Moment to, ScanDirection direction)
{
    return own_scan_in_order(
        table, 2, (Datum[]){Int32GetDatum(checkpoints->monitor), CStringGetTextDatum(identity)},
        from, to, direction);
}

static Checkpoint find(Checkpoints *checkpoints, const char *identity, Moment time,
                       ScanDirection direction, int64 skipped)
{
    const bool is_forward = direction == ForwardScanDirection;
    Checkpoint found = {MOMENT_PAST, MOMENT_PAST};
    checkpoints_flush(checkpoints);
    OwnTable table = own_table_open(TABLE_CHECKPOINT, AccessShareLock);
    OwnScan scan = begin_scan(checkpoints, &table, identity, is_forward ? time : MOMENT_PAST,
                              is_forward ? MOMENT_FUTURE : time, direction);
    const TupleTableSlot *row = own_scan_next(&scan);
    for (; row && skipped > 0; skipped--)
        row = own_scan_next(&scan);
    if (row)
        found = (Checkpoint){DatumGetTimestampTz(row->tts_values[CHECKPOINT_CUT]),
                             DatumGetTimestampTz(row->tts_values[CHECKPOINT_FINAL]),
                             DatumGetByteaPCopy(row->tts_values[CHECKPOINT_STATE])};
    own_scan_end(&scan);
    own_table_close(&table);
    return found;
}

Checkpoint checkpoint_before(Checkpoints *checkpoints, const char *identity, Moment time)
{
    return find(checkpoints, identity, moment_previous(time), BackwardScanDirection, 0);
}

Checkpoint checkpoint_from(Checkpoints *checkpoints, Moment time, int64 skipped)
{
    return find(checkpoints, checkpoints->identity, time, ForwardScanDirection, skipped);
}

void checkpoints_add(Checkpoints *checkpoints, Moment cut, Moment final_before, const Bytes *state)
{
    if (checkpoints->is_frozen)
        return;
    PUSH(checkpoints->waiting) = (Checkpoint){
        cut, final_before, cstring_to_text_with_len((const char *)state->items, state->count)};
    checkpoints->waiting_size += state->count;
    if (checkpoints->waiting_size > MAX_WAITING_BYTES)
        checkpoints_flush(checkpoints);
}

void checkpoints_delete(Checkpoints *checkpoints, Moment from, Moment through)
{
    if (checkpoints->is_frozen)
        return;
    checkpoints_flush(checkpoints);
    OwnTable table = own_table_open(TABLE_CHECKPOINT, RowExclusiveLock);
    OwnScan scan =
        begin_scan(checkpoints, &table, checkpoints->identity, from, through, ForwardScanDirection);
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));)
        own_table_delete(&table, row->tts_tid);
    own_scan_end(&scan);
    own_table_close(&table);
    CommandCounterIncrement();
}

void checkpoints_flush(Checkpoints *checkpoints)
{
    if (checkpoints->waiting.count == 0)
        return;
    OwnTable table = own_table_open(TABLE_CHECKPOINT, RowExclusiveLock);
    FOR_EACH (checkpoint, checkpoints->waiting) {
        NullableDatum values[] = {{Int32GetDatum(checkpoints->monitor)},
                                  nullable_text(checkpoints->identity),
                                  {TimestampTzGetDatum(checkpoint->cut)},
                                  {TimestampTzGetDatum(checkpoint->final_before)},
                                  {PointerGetDatum(checkpoint->state)}};
        own_table_insert(&table, lengthof(values), values);
        pfree(unconstify(bytea *, checkpoint->state));
    }
    own_table_close(&table);
    checkpoints->waiting.count = 0;
    checkpoints->waiting_size = 0;
    CommandCounterIncrement();
}
