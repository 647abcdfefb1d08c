#include "pg/live/repair/record.h"

#include "utils/builtins.h"

void record_edit(Applier *applier)
{
    Moment newest = applier->present.newest;
    /* The old spec may have had no row of this key. */
    FOR_SLOTS (process, newest == MOMENT_PAST ? applier->delivery.processes : 0)
        newest = max64(newest, min64(applier->delivery.newest[process], applier->clock.now));
    applier->present.edited_at = min64(newest, applier->clock.now);
}

void record_note_key(Record *record, const Applier *applier)
{
    const char *label = applier->state->label;
    if (!label && applier->driver->shared)
        return;
    MemoryContext caller = MemoryContextSwitchTo(record->memory);
    PUSH(record->keys) =
        (RecordedKey){pstrdup(label ? label : ""), max64(present_record_until(&applier->present),
                                                         applier->present.history_from)};
    MemoryContextSwitchTo(caller);
    record->is_sorted = false;
}

static int compare_labels(const void *a, const void *b, void *unused)
{
    return strcmp(((const RecordedKey *)a)->label, ((const RecordedKey *)b)->label);
}

Moment record_until(void *context, Datum key)
{
    Record *record = context;
    const RecordedKey wanted = {key ? TextDatumGetCString(key) : ""};
    if (record->keys.count == 0)
        return record->other_keys_until;
    if (!record->is_sorted)
        host_sort(record->keys.items, record->keys.count, sizeof(RecordedKey), compare_labels,
                  NULL);
    record->is_sorted = true;
    const RecordedKey *found = bsearch_arg(&wanted, record->keys.items, record->keys.count,
                                           sizeof(RecordedKey), compare_labels, NULL);
    return found ? found->until : record->other_keys_until;
}
