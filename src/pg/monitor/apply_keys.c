#include "pg/monitor/apply_keys.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/scan/row_codec.h"
#include "pg/rows/key_identity.h"
#include "pg/monitor/oldest_rows.h"
#include "pg/types/datums.h"

/* A key, and each of its rows, add this much to what a commit may do. */
#define SOLUTIONS_PER_ROW 10
#define CANDIDATES_PER_ROW 10000

static int64_t add_solution(void *context, const Solution *solution)
{
    Follower *follower = context;
    if (follower->is_limited && follower->sink->inbox->effort.solutions-- <= 0)
        RAISE(FAULT_LIMIT, "the rows give more solutions than one commit may write");
    solution_row_fill(follower->monitor->row, follower->key, solution, follower->load->ids);
    return follower->hooks ? follower->hooks->add(follower, solution) : sink_add(follower->sink);
}

static void update_solution(void *context, int64_t solution_id, const Solution *solution)
{
    Follower *follower = context;
    solution_row_fill(follower->monitor->row, follower->key, solution, follower->load->ids);
    if (follower->hooks)
        follower->hooks->update(follower, solution_id);
    else
        sink_update(follower->sink, solution_id);
}

static const char *lateness_hint(const Follower *follower, Moment horizon)
{
    Moment now = GetCurrentTimestamp();
    if (follower->delivery.advanced > now)
        return "It was advanced into the future, which refresh does not undo. Call "
               "predrel.unmonitor, then predrel.monitor.";
    return horizon > now ? "A row stamped in the future blocks this stream. Correct or delete that "
                           "row, then call predrel.refresh."
                         : NULL;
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
        miss.detail = "It finishes a row that the monitor does not have.";
    }
    if (row && mishap != MISHAP_UNKNOWN_FINISH) {
        miss.reason = "late";
        miss.detail =
            psprintf("Its %s is %s, and its stream takes only times from %s on.",
                     mishap == MISHAP_LATE ? "start" : "finish",
                     moment_print(mishap == MISHAP_LATE ? row->span.start_lo : row->span.end_lo),
                     moment_print(horizon));
        miss.hint = lateness_hint(follower, horizon);
    }
    inbox_add_miss(follower->sink->inbox, inbox_tag(), &miss);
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

Tracker *follower_new_tracker(Follower *follower)
{
    const Monitor *monitor = follower->monitor;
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
    return tracker_new(monitor->plan, &options, follower->load->ids->orders);
}

Follower *follower_new(SolutionSink *sink, Load *load, StateTable *table)
{
    Follower *follower = NEW(Follower);
    *follower = (Follower){sink->inbox->monitor,
                           sink,
                           table,
                           .context = CurrentMemoryContext,
                           .load = load,
                           .first_shared_end = MOMENT_FUTURE};
    follower->key_memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel key", ALLOCSET_DEFAULT_SIZES);
    follower->reader = load_read(load);
    follower->tracker = follower_new_tracker(follower);
    follower->delivery.rows = &follower->reader->rows;
    follower->delivery.advanced = follower->delivery.advances_to = MOMENT_PAST;
    return follower;
}

void follower_load(Tracker *tracker, const bytea *past)
{
    if (past)
        tracker_load(tracker, VARDATA(past), VARSIZE(past) - VARHDRSZ);
    else
        tracker_reset(tracker);
}

static void feed_key(void *context)
{
    Follower *follower = context;
    const KeyState *state = follower->state;
    const bytea *past = state->bytes ? state->bytes : follower->template;
    follower->is_worth_keeping = true;
    if (follower->hooks)
        follower->is_worth_keeping = follower->hooks->begin_key(follower, past);
    else
        follower_load(follower->tracker, past);
    if (!state->label && follower->tracker->shared)
        tracker_limit_template(follower->tracker);
    tracker_feed(follower->tracker, &follower->delivery);
    follower->bytes.count = 0;
    tracker_save(follower->tracker, &follower->bytes);
}

/* After an error the key keeps its old state, and the other keys go on. */
static bool feed_key_or_go_stale(Follower *follower, int64 rows)
{
    SolutionSink *sink = follower->sink;
    Effort *effort = &sink->inbox->effort;
    Detector *detector = follower->tracker->detector;
    int64 added = sink->added;
    int64 credit = effort->rounds > 1 ? 0 : rows + 1;
    effort->solutions = Max(0, effort->solutions) + SOLUTIONS_PER_ROW * credit;
    effort->candidates = Max(0, effort->candidates) + CANDIDATES_PER_ROW * credit;
    detector->stats.candidates = 0;
    detector->max_candidates = follower->is_limited ? effort->candidates : INT64_MAX;

    ErrorData *error = attempt(feed_key, follower);
    effort->candidates -= follower->is_limited ? detector->stats.candidates : 0;
    if (!error)
        return true;
    if (sink->is_writing)
        ReThrowError(error);
    sink_discard(sink);
    sink->added = added;
    /* Or the worker would list it again in every round. */
    if (rows > 0 || !missed_any(follower->monitor))
        inbox_add_miss(sink->inbox, inbox_tag(),
                       &(Miss){error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED
                                   ? "limit"
                                   : "monitor broken",
                               psprintf("The key's new rows were not used: %s.", error->message),
                               .key = follower->state->label});
    follower->tracker = follower_new_tracker(follower);
    return false;
}

/* False if the key's state is left as it was. */
static bool visit(Follower *follower, KeyState *state, SlotSet processes)
{
    int64 rows = 0;
    follower->state = state;
    follower->key = state->label ? CStringGetTextDatum(state->label) : 0;
    follower->delivery.processes = processes;
    FOR_SLOTS (process, processes) {
        SegmentRecord extent = run_reader_extent(follower->reader, (int)process);
        follower->delivery.newest[process] = extent.last;
        rows += extent.count;
    }

    MemoryContext caller = MemoryContextSwitchTo(follower->context);
    bool is_fed =
        follower->hooks ? (feed_key(follower), true) : feed_key_or_go_stale(follower, rows);
    sink_flush(follower->sink);
    MemoryContextSwitchTo(caller);
    if (!is_fed)
        return false;
    bool is_idle = follower->delivery.advances_to != MOMENT_PAST &&
                   tracker_is_idle(follower->tracker, follower->first_shared_end);
    if (state->label &&
        (is_idle || (!follower->is_worth_keeping && !(processes & ~follower->tracker->shared))))
        state_delete(follower->table, state);
    else
        state_write(follower->table, state, &follower->bytes, tracker_horizon(follower->tracker));
    return true;
}

static void visit_keyless(Follower *follower, bool has_keys)
{
    KeyState state = {NO_KEY_IDENTITY};
    bool changes = !has_keys || follower->table->has_all_keys;
    (changes ? state_lock : state_read)(follower->table, &state);
    if (changes && visit(follower, &state, follower->reader->shared))
        follower->first_shared_end = tracker_first_end(follower->tracker);
    follower->template = state.bytes;
}

static KeyState current_key(const Follower *follower)
{
    ValueType *type = follower->monitor->binding->key;
    const char *label = value_print(type, follower->reader->key);
    return (KeyState){key_identity(type, follower->reader->key, label), label};
}

void follower_visit_keys(Follower *follower)
{
    RunReader *reader = follower->reader;
    StateTable *table = follower->table;
    bool has_keys = follower->monitor->binding->key != NULL;
    if (!has_keys || follower->tracker->shared)
        visit_keyless(follower, has_keys);

    MemoryContext caller = MemoryContextSwitchTo(follower->key_memory);
    for (; has_keys && run_reader_next_key(reader); MemoryContextReset(follower->key_memory)) {
        KeyState state = current_key(follower);
        state_lock(table, &state);
        if (!visit(follower, &state, reader->keyed | reader->shared) && !state.bytes)
            state_delete(table, &state);
    }
    if (has_keys && table->has_all_keys &&
        (follower->delivery.advances_to != MOMENT_PAST || reader->shared ||
         (follower->hooks && follower->hooks->visits_all))) {
        KeyState state;
        MemoryContextSwitchTo(caller);
        state_begin_scan(table);
        for (MemoryContextSwitchTo(follower->key_memory); state_next_unwritten(table, &state);
             MemoryContextReset(follower->key_memory))
            if (state.label)
                visit(follower, &state, reader->shared);
    }
    MemoryContextSwitchTo(caller);
    oldest_rows_note(follower->monitor, follower->tracker->oldest);
}
