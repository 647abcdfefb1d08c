#include "pg/live/repair/key_source.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/catalog/chunks.h"
#include "pg/live/store/marks.h"
#include "pg/scan/pieces.h"

static void bind_sources(const Monitor *monitor, MonitorStep *step)
{
    MemoryContext caller = MemoryContextSwitchTo(step->memory);
    step->binding = binding_new(monitor->spec);
    MemoryContextSwitchTo(caller);
    /* Once the history has moved on, it could no longer tell that it read over a gap. */
    chunks_review(&monitor->stored);
    if (is_polled(monitor))
        step->history.last_start = marks_read(monitor).window.through;
}

void key_source_open(KeySource *source, Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    MonitorStep *step = applier->step;
    const char *label = applier->key.state->label;
    step_become_owner(applier->step);
    if (!step->binding)
        bind_sources(monitor, step);
    *source = (KeySource){.applier = applier,
                          .selection = selection_of_all(step->binding),
                          .settings_level = NewGUCNestLevel()};
    source->selection.processes =
        applier_is_at_template(applier) ? applier->driver->shared : applier->driver->sources;
    if (label) {
        PUSH(source->key) = value_parse(monitor->binding->key, label);
        source->selection.keys = &source->key;
    }
    setting_override("max_parallel_workers_per_gather", "0");
    setting_override("jit", "off");
    PushCopiedSnapshot(step->snapshot ? step->snapshot : GetLatestSnapshot());
    GetActiveSnapshot()->curcid = step->command;
}

static void load_piece(void *context, Load *load)
{
    const Applier *applier = ((const KeySource *)context)->applier;
    IdStore *own = load->ids;
    /* The drivers know ids by their place in this store. */
    load->ids = applier->load->ids;
    /* A newer snapshot than the queue's would show rows that are still to come from there. */
    load_sources(load, applier->step->snapshot ? FAIL_TO_SERIALIZE : TAKE_NEW_SNAPSHOT);
    load->ids = own;
}

/* Leaves the reader at the key, and returns the processes that have rows for it. */
static SlotSet find_key(const KeySource *source, RunReader *reader)
{
    ValueType *type = source->applier->monitor->binding->key;
    while (source->key.count > 0 && run_reader_next_key(reader))
        if (keys_include(&source->key, type, reader->key))
            return reader->shared | reader->keyed;
    return reader->shared;
}

void key_source_read(KeySource *source, KeyRowsUser use, void *context)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel repair", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Pieces pieces = {source->applier->step->binding, &source->selection, load_piece, source};
    while (pieces_next(&pieces)) {
        RunReader *reader = load_read(pieces.load);
        const SlotSet processes = find_key(source, reader);
        MemoryContextSwitchTo(caller);
        use(context, &reader->rows, processes);
        MemoryContextSwitchTo(memory);
    }
    pieces_close(&pieces);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

void key_source_close(const KeySource *source)
{
    PopActiveSnapshot();
    AtEOXact_GUC(true, source->settings_level);
}
