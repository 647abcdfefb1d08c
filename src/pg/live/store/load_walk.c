#include "pg/live/store/load_walk.h"

#include "utils/memutils.h"

typedef struct LoadWalk {
    Load *load;
    LoadedRowUser use;
    void *context;
    int process;
    Datum key;
    MemoryContext scratch;
} LoadWalk;

static void pass_row(void *context, const Row *row)
{
    const LoadWalk *walk = context;
    MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
    walk->use(walk->context, walk->load, walk->process, walk->key, row);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(walk->scratch);
}

void load_walk(Load *load, LoadedRowUser use, void *context)
{
    RunReader *reader = load_read(load);
    LoadWalk walk = {load, use, context,
                     .scratch = AllocSetContextCreate(CurrentMemoryContext, "predrel row",
                                                      ALLOCSET_SMALL_SIZES)};
    for (SlotSet processes = reader->shared;; processes = reader->keyed) {
        FOR_SLOTS (process, processes) {
            walk.process = (int)process;
            row_reader_walk(&reader->rows, walk.process,
                            spec_process(load->binding->spec, walk.process)->shaping.readings,
                            pass_row, &walk);
            pass_row(&walk, NULL);
        }
        if (!run_reader_next_key(reader))
            break;
        walk.key = reader->key;
    }
    MemoryContextDelete(walk.scratch);
}
