#include "pg/live/apply/row_versions.h"

#include "utils/datum.h"

#include "core/live/stretch.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/store/history.h"
#include "pg/types/datums.h"

/* What one process made of a version of a row. */
typedef struct OldRow {
    Extracted extracted;
    const char *key;
    const char *id;
    const char *text; /* the value of a text signal */
} OldRow;

static const MonitorRow *stored(const RowVersions *versions)
{
    return &versions->buffer->monitor->stored;
}

static bool is_reading(const RowVersions *versions, int process)
{
    return spec_process(versions->buffer->monitor->spec, process)->shaping.readings;
}

static OldRow describe(const Binding *binding, int process, const Extracted *extracted)
{
    OldRow old = {*extracted};
    if (binding->keyed & SLOT_BIT(process)) {
        old.key = value_print(binding->key, extracted->key);
        old.extracted.key = datumCopy(extracted->key, binding->key->by_value, binding->key->length);
    }
    if (extracted->has_id) {
        const ValueType *type = binding->ids[process];
        old.id = value_print(binding->ids[process], extracted->id);
        old.extracted.id = datumCopy(extracted->id, type->by_value, type->length);
    }
    if (binding->text_signals & SLOT_BIT(process)) {
        old.text = TextDatumGetCString((Datum)extracted->row.value);
        old.extracted.row.value = (int64)CStringGetTextDatum(old.text);
    }
    return old;
}

static void miss_row(const RowVersions *versions, int process, const OldRow *row, Miss miss)
{
    miss.process = spec_process(versions->buffer->monitor->spec, process)->name;
    miss.key = row->key;
    miss.id = row->id;
    miss.stamp = &row->extracted.row.span;
    xact_add_miss(versions->buffer, versions->raw->tag, &miss);
}

static bool is_from_future(RowVersions *versions, int process, const Row *row)
{
    if (stored(versions)->max_future == UNBOUNDED ||
        !process_has_samples(spec_process(versions->buffer->monitor->spec, process)))
        return false;
    if (versions->clock == 0)
        versions->clock = monitor_now();
    return row->span.start_lo > history_last_start(stored(versions), versions->clock);
}

static void learn_history(RowVersions *versions)
{
    if (versions->knows_history)
        return;
    versions->history_from = history_read(stored(versions)).from;
    versions->has_misses = missed_any(stored(versions));
    versions->knows_history = true;
}

static void write_correction(RowVersions *versions, int process, Extracted extracted, uint32 flags)
{
    /* Short retention replays a deleted reading, so that keeps what it said. */
    extracted.row.flags = flags | (flags == ROW_DELETED ? extracted.row.flags & ROW_MEANING : 0);
    batch_write(&versions->batch, process, &extracted);
}

/* The old version is no longer in the process. */
static void take_back(RowVersions *versions, int process, const char *detail)
{
    const OldRow *old = &versions->old[process];
    const Span *span = &old->extracted.row.span;
    const bool is_deleted = versions->raw->change == CHANGE_REMOVED;
    if (!stored(versions)->can_repair) {
        miss_row(versions, process, old, (Miss){MISS_UPDATED, detail});
        return;
    }
    learn_history(versions);
    const bool is_future = is_from_future(versions, process, &old->extracted.row);
    if (is_future || (versions->has_misses && span->start_lo >= versions->history_from))
        miss_row(versions, process, old, (Miss){.is_cured = true});
    if (!is_future)
        write_correction(versions, process, old->extracted,
                         is_deleted ? ROW_DELETED : ROW_CORRECTS);
}

/* Only its end has changed, so the change dates from the earlier of the two. */
static void correct_end(RowVersions *versions, int process, const Extracted *extracted)
{
    const Span *before = &versions->old[process].extracted.row.span;
    const Span *after = &extracted->row.span;
    const Moment from = span_is_ongoing(before)  ? after->end_lo
                        : span_is_ongoing(after) ? before->end_lo
                                                 : min64(before->end_lo, after->end_lo);
    const Moment through = max64(before->end_hi, after->end_hi);
    Extracted correction = *extracted;
    correction.row.span = (Span){from, from, through, through};
    write_correction(versions, process, correction, ROW_CORRECTS);
}

/* Whether the new version of a row is input: it is another row, or narrows an ongoing end. */
static bool compare_versions(RowVersions *versions, int process, Extracted *extracted)
{
    const OldRow *old = &versions->old[process];
    const OldRow new = describe(versions->batch.binding, process, extracted);
    const Row *was = &old->extracted.row;
    const Span *before = &was->span;
    const Span *after = &extracted->row.span;
    const bool can_repair = stored(versions)->can_repair;
    const bool is_same_row =
        texts_are_equal(old->key, new.key) && texts_are_equal(old->id, new.id) &&
        (old->text ? texts_are_equal(old->text, new.text) : was->value == extracted->row.value) &&
        was->flags == extracted->row.flags && before->start_lo == after->start_lo;
    const bool has_same_start = is_same_row && span_compare_starts(before, after) == 0;
    versions->old_processes &= ~SLOT_BIT(process);

    if (has_same_start && (is_reading(versions, process) || span_compare_ends(before, after) == 0))
        return false;
    const bool narrows_end = is_same_row && !is_reading(versions, process) &&
                             span_is_ongoing(before) && after->start_hi <= before->start_hi &&
                             (span_is_instant(after) || after->end_lo >= before->end_lo);
    const bool changes_only_end = has_same_start && !is_from_future(versions, process, was);
    /* A repair is exact even where the finish changes what the row was before it. */
    if (narrows_end && (!can_repair || (changes_only_end && !span_is_instant(after)))) {
        extracted->row.flags = ROW_FINISHES;
        return true;
    }
    if (can_repair && changes_only_end) {
        correct_end(versions, process, extracted);
        return false;
    }
    if (!versions->follows_deletion)
        take_back(versions, process, "An UPDATE changed a row that the monitor had already taken.");
    return can_repair || versions->follows_deletion;
}

void versions_begin_row(RowVersions *versions, const RawRow *raw)
{
    versions->raw = raw;
    if (raw->change == CHANGE_NEW)
        return;
    versions->old_processes = 0;
    versions->follows_deletion = raw->change == CHANGE_DELETED;
}

static bool is_retention(RowVersions *versions, int process, const Span *span)
{
    learn_history(versions);
    return (is_reading(versions, process) ? span->start_lo : span->end_hi) < versions->history_from;
}

bool versions_take(RowVersions *versions, int process, Extracted *extracted)
{
    const Change change = versions->raw->change;
    if (change == CHANGE_REMOVED && is_retention(versions, process, &extracted->row.span))
        return false;
    if (change != CHANGE_INSERT && change != CHANGE_NEW) {
        if (!versions->old)
            versions->old = NEW_ARRAY(OldRow, MAX_SLOTS);
        versions->old[process] = describe(versions->batch.binding, process, extracted);
        versions->old_processes |= SLOT_BIT(process);
        return false;
    }
    if ((versions->old_processes & SLOT_BIT(process)) &&
        !compare_versions(versions, process, extracted))
        return false;
    if (unlikely(is_from_future(versions, process, &extracted->row))) {
        const OldRow row = describe(versions->batch.binding, process, extracted);
        miss_row(versions, process, &row, miss_from_future(stored(versions)));
        return false;
    }
    batch_write(&versions->batch, process, extracted);
    /* As a correction too, it is taken from the sources, and so only once. */
    if (unlikely(versions->buffer->may_repeat)) {
        Extracted correction = *extracted;
        const Moment from = min64(row_time(&extracted->row), MOMENT_MAX);
        correction.row.span = (Span){from, from, MOMENT_FUTURE, MOMENT_FUTURE};
        if (from != MOMENT_MAX)
            write_correction(versions, process, correction, ROW_CORRECTS);
    }
    return true;
}

void versions_end_row(RowVersions *versions)
{
    FOR_SLOTS (process, versions->raw->change == CHANGE_OLD || versions->follows_deletion
                            ? 0
                            : versions->old_processes)
        take_back(versions, (int)process, "An UPDATE took a row out of the process.");
}
