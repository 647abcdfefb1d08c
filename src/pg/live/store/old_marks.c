#include "pg/live/store/old_marks.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"

#include "pg/live/store/load_walk.h"
#include "pg/live/store/marks.h"
#include "pg/scan/pieces.h"

typedef struct Checksum {
    int64 stretch; /* This is the time at which the stretch begins. */
    uint64 sum;
} Checksum;

typedef struct Summing {
    const Monitor *monitor;
    Moment first_start;
    Moment from; /* The window moves from here to there. */
    Moment to;
    uint64 stream_hash; /* This is 0 before a stream's first row. */
    HTAB *checksums;
} Summing;

/* It is shorter than the window, and yet long enough to get round the history in time. */
static Duration stretch_length(const Monitor *monitor)
{
    return max64(1, monitor->stored.poll - monitor->stored.poll / 4);
}

static void sum_row(void *context, Load *load, int process, Datum key, const Row *row)
{
    Summing *summing = context;
    if (!row) {
        summing->stream_hash = 0;
        return;
    }
    const Span *span = &row->span;
    const bool has_end = !spec_process(load->binding->spec, process)->shaping.readings;
    const int starts = (span->start_lo < summing->to) - (span->start_lo < summing->from);
    const int ends = has_end ? (span->end_hi < summing->to) - (span->end_hi < summing->from) : 0;
    if (span->start_lo < summing->first_start || (starts == 0 && ends == 0))
        return;
    if (summing->stream_hash == 0) {
        const char *label =
            load->binding->keyed & SLOT_BIT(process) ? value_print(load->binding->key, key) : "";
        summing->stream_hash =
            hash_bytes_extended((const uint8 *)label, (int)strlen(label), process) | 1;
    }
    const int64 stretch = moment_round_down(span->start_lo, stretch_length(summing->monitor));
    const uint64 hash = mark_hash(load, process, row) * summing->stream_hash;
    bool exists;
    Checksum *checksum = hash_search(summing->checksums, &stretch, HASH_ENTER, &exists);
    checksum->sum = (exists ? checksum->sum : 0) + starts * hash + ends * mark_mix_end(hash, span);
}

static Summing begin_summing(const Monitor *monitor, Moment first_start, Moment from, Moment to)
{
    const HASHCTL shape = {
        .keysize = sizeof(int64), .entrysize = sizeof(Checksum), .hcxt = CurrentMemoryContext};
    return (Summing){.monitor = monitor,
                     .first_start = first_start,
                     .from = from,
                     .to = to,
                     .checksums = hash_create("predrel checksums", 4, &shape,
                                              HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
}

static Datum call_for_stretch(const char *sql, const Monitor *monitor, Checksum checksum)
{
    return call_as_extension(sql, 3, (Oid[]){INT4OID, TIMESTAMPTZOID, INT8OID},
                             (Datum[]){Int32GetDatum(monitor->stored.id),
                                       Int64GetDatum(checksum.stretch),
                                       Int64GetDatum(checksum.sum & INT64_MAX)},
                             NULL);
}

void old_marks_add(const Monitor *monitor, Load *load, Moment history_from, Moment from, Moment to)
{
    Summing summing = begin_summing(monitor, history_from, from, to);
    HASH_SEQ_STATUS each;
    load_walk(load, sum_row, &summing);
    hash_seq_init(&each, summing.checksums);
    for (const Checksum *checksum; (checksum = hash_seq_search(&each));)
        call_for_stretch("SELECT predrel._add_to_old_mark($1, $2, $3)", monitor, *checksum);
    hash_destroy(summing.checksums);
}

void old_marks_delete(const Monitor *monitor, Moment before)
{
    call_for_stretch("DELETE FROM predrel._old_mark WHERE monitor = $1 AND at < $2", monitor,
                     (Checksum){before});
}

bool old_marks_check(const Monitor *monitor, const Binding *binding, Moment history_from,
                     Moment window_from, Moment *checked_from)
{
    const Duration length = stretch_length(monitor);
    if (history_from == MOMENT_PAST)
        return true;
    if (*checked_from > window_from || moment_add(*checked_from, -length) < history_from) {
        old_marks_delete(monitor, history_from);
        *checked_from = window_from;
    }
    const Moment start = moment_round_down(moment_previous(*checked_from), length);
    *checked_from = start;
    if (start < history_from)
        return true;
    Summing summing = begin_summing(monitor, start, MOMENT_PAST, window_from);
    Selection selection = {.processes = monitor->processes};
    FOR_SLOTS (process, selection.processes)
        selection.cuts[process] = (Cut){start, moment_add(start, length - 1), start, MOMENT_FUTURE};
    Pieces pieces = {.binding = binding, .selection = &selection, .read = pieces_read_sources};
    while (pieces_next(&pieces))
        load_walk(pieces.load, sum_row, &summing);
    pieces_close(&pieces);
    const Checksum *found = hash_search(summing.checksums, &start, HASH_FIND, NULL);
    return DatumGetBool(call_for_stretch("SELECT coalesce(min(digest), 0) = $3 FROM "
                                         "predrel._old_mark WHERE monitor = $1 AND at = $2",
                                         monitor, found ? *found : (Checksum){start}));
}
