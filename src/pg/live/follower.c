#include "pg/live/follower.h"

#include "commands/sequence.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/live/batch.h"
#include "pg/live/key_identity.h"
#include "pg/types/datums.h"

#define INSERT_ROWS 8192

static void fill_row(const Follower *follower, const Solution *solution)
{
    SolutionRow *row = follower->monitor->row;
    solution_row_fill(row, solution, follower->load->ids);
    row->values[SOLUTION_KEY] = follower->key;
    row->nulls[SOLUTION_KEY] = !follower->key;
}

int64 follower_add_solution(Follower *follower)
{
    const Monitor *monitor = follower->monitor;
    int64 solution_id = nextval_internal(monitor->solution_ids, false);
    solution_buffer_put(&follower->new_solutions, monitor->row, solution_id);
    if (follower->echo)
        solution_buffer_put(follower->echo, monitor->row, solution_id);
    if (++follower->added % INSERT_ROWS == 0)
        live_table_insert(monitor, &follower->new_solutions);
    return solution_id;
}

static int64_t add_solution(void *context, const Solution *solution)
{
    Follower *follower = context;
    fill_row(follower, solution);
    return follower->add(follower);
}

static void update_solution(void *context, int64_t solution_id, const Solution *solution)
{
    Follower *follower = context;
    fill_row(follower, solution);
    live_table_update(follower->monitor, solution_id);
}

static void note_mishap(void *context, Mishap mishap, int process, const Row *row, Moment horizon)
{
    Follower *follower = context;
    const Monitor *monitor = follower->monitor;
    Miss miss = {"updated", "A solution no longer holds, because an ongoing row became an instant.",
                 .key = follower->state->label};
    /* Every key meets a shared row. It is listed once, for the state without a key. */
    if (row && (follower->tracker->shared & SLOT_BIT(process)) && follower->state->label)
        return;

    MemoryContextReset(monitor->row->scratch);
    MemoryContext caller = MemoryContextSwitchTo(monitor->row->scratch);
    if (row) {
        miss.process = spec_process(monitor->spec, process)->name;
        miss.id = id_print(&follower->load->ids->codecs[process], row->id);
        miss.stamp = &row->span;
        miss.reason = mishap == MISHAP_UNKNOWN_FINISH ? "updated" : "late";
        miss.detail = mishap == MISHAP_UNKNOWN_FINISH
                          ? "It finishes a row that the monitor does not have."
                          : psprintf("Its %s is %s, and its stream takes only times from %s on.",
                                     mishap == MISHAP_LATE ? "start" : "finish",
                                     moment_print(mishap == MISHAP_LATE ? row->span.start_lo
                                                                        : row->span.end_lo),
                                     moment_print(horizon));
    }
    missed_add(&follower->missed, monitor, &miss);
    MemoryContextSwitchTo(caller);
}

static const char *print_id(void *context, int process, Id id)
{
    const Follower *follower = context;
    MemoryContext caller = MemoryContextSwitchTo(follower->key_memory);
    const char *text = text_for_storing(id_print(&follower->load->ids->codecs[process], id));
    MemoryContextSwitchTo(caller);
    return text;
}

static Id parse_id(void *context, int process, const char *text)
{
    const Follower *follower = context;
    const IdCodec *codec = &follower->load->ids->codecs[process];
    MemoryContext caller = MemoryContextSwitchTo(follower->key_memory);
    Id id = id_encode(codec, parse_stored_text(codec->type, text));
    MemoryContextSwitchTo(caller);
    return id;
}

Follower *follower_new(const Monitor *monitor, Load *load)
{
    Follower *follower = NEW(Follower);
    TrackerOptions options = {monitor->spec->mode,
                              monitor->lateness,
                              monitor->skew,
                              (size_t)work_mem * 1024 / 4,
                              follower,
                              add_solution,
                              update_solution,
                              note_mishap,
                              print_id,
                              parse_id};
    follower->monitor = monitor;
    follower->context = CurrentMemoryContext;
    follower->key_memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel key", ALLOCSET_DEFAULT_SIZES);
    follower->load = load;
    follower->reader = load_read(load);
    follower->tracker = tracker_new(monitor->plan, &options, load->ids->orders);
    follower->delivery.rows = &follower->reader->rows;
    follower->delivery.advanced = follower->delivery.advances_to = MOMENT_PAST;
    follower->add = follower_add_solution;
    follower->oldest = MOMENT_FUTURE;
    return follower;
}

KeyState follower_current_key(const Follower *follower)
{
    ValueType *type = follower->monitor->binding->key;
    const char *label = value_print(type, follower->reader->key);
    return (KeyState){key_identity(type, follower->reader->key, label), label};
}

void follower_feed(Follower *follower, const KeyState *state, const bytea *template,
                   SlotSet processes)
{
    const bytea *past = state->bytes ? state->bytes : template;
    follower->state = state;
    follower->key = state->label ? CStringGetTextDatum(state->label) : 0;
    follower->delivery.processes = processes;
    FOR_SLOTS (process, processes) {
        SegmentRecord extent = run_reader_extent(follower->reader, (int)process);
        follower->delivery.newest[process] = extent.last;
        follower->oldest = min64(follower->oldest, extent.first);
    }

    MemoryContext caller = MemoryContextSwitchTo(follower->context);
    if (past)
        tracker_load(follower->tracker, VARDATA(past), VARSIZE(past) - VARHDRSZ);
    else
        tracker_reset(follower->tracker);
    tracker_feed(follower->tracker, &follower->delivery);
    follower->bytes.count = 0;
    tracker_save(follower->tracker, &follower->bytes);
    MemoryContextSwitchTo(caller);
}

void follower_finish(Follower *follower)
{
    live_table_insert(follower->monitor, &follower->new_solutions);
    missed_finish(&follower->missed, follower->monitor);
}
