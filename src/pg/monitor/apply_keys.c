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
    Applier *applier = context;
    if (applier->is_limited && applier->sink->buffer->effort.solutions-- <= 0)
        RAISE(FAULT_LIMIT, "the rows give more solutions than one commit may write");
    solution_row_fill(applier->monitor->live.row, applier->key, solution, applier->load->ids);
    return applier->hooks ? applier->hooks->add(applier, solution) : sink_add(applier->sink);
}

static void update_solution(void *context, int64_t solution_id, const Solution *solution)
{
    Applier *applier = context;
    solution_row_fill(applier->monitor->live.row, applier->key, solution, applier->load->ids);
    if (applier->hooks)
        applier->hooks->update(applier, solution_id);
    else
        sink_update(applier->sink, solution_id);
}

static const char *lateness_hint(const Applier *applier, Moment horizon)
{
    Moment now = GetCurrentTimestamp();
    if (applier->delivery.advanced > now)
        return "It was advanced into the future, which refresh does not undo. Call "
               "predrel.unmonitor, then predrel.monitor.";
    return horizon > now ? "A row stamped in the future blocks this stream. Correct or delete that "
                           "row, then call predrel.refresh."
                         : NULL;
}

static void note_mishap(void *context, Mishap mishap, int process, const Row *row, Moment horizon)
{
    Applier *applier = context;
    const Monitor *monitor = applier->monitor;
    Miss miss = {"updated", "A solution no longer holds, because an ongoing row became an instant.",
                 .key = applier->state->label};
    /* Every key meets a shared row. It is listed once, for the state without a key. */
    if (row && (applier->driver->shared & SLOT_BIT(process)) && applier->state->label)
        return;

    MemoryContextReset(monitor->live.row->scratch);
    MemoryContext caller = MemoryContextSwitchTo(monitor->live.row->scratch);
    if (row) {
        miss.process = spec_process(monitor->spec, process)->name;
        miss.id = id_print(&applier->load->ids->codecs[process], row->id);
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
        miss.hint = lateness_hint(applier, horizon);
    }
    xact_add_miss(applier->sink->buffer, xact_tag(), &miss);
    MemoryContextSwitchTo(caller);
}

static const char *print_id(void *context, int process, Id id)
{
    const Applier *applier = context;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    const char *text = text_for_storing(id_print(&applier->load->ids->codecs[process], id));
    MemoryContextSwitchTo(caller);
    return text;
}

static Id parse_id(void *context, int process, const char *text)
{
    const Applier *applier = context;
    const IdCodec *codec = &applier->load->ids->codecs[process];
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    Id id = id_encode(codec, parse_stored_text(codec->type, text));
    MemoryContextSwitchTo(caller);
    return id;
}

LiveDriver *applier_new_driver(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    LiveOptions options = {monitor->spec->mode,
                           monitor->stored.lateness,
                           monitor->stored.skew,
                           (size_t)work_mem * 1024 / 4,
                           applier,
                           add_solution,
                           update_solution,
                           note_mishap,
                           {applier, print_id, parse_id}};
    return live_new(monitor->plan, &options, applier->load->ids->orders);
}

Applier *applier_new(SolutionSink *sink, Load *load, StateTable *table)
{
    Applier *applier = NEW(Applier);
    *applier =
        (Applier){sink->buffer->monitor,           sink,         table,
                  .context = CurrentMemoryContext, .load = load, .first_shared_end = MOMENT_FUTURE};
    applier->key_memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel key", ALLOCSET_DEFAULT_SIZES);
    applier->reader = load_read(load);
    applier->driver = applier_new_driver(applier);
    applier->delivery.rows = &applier->reader->rows;
    applier->delivery.advanced = applier->delivery.advances_to = MOMENT_PAST;
    return applier;
}

void applier_load(LiveDriver *driver, const bytea *past)
{
    if (past)
        live_load(driver, VARDATA(past), VARSIZE(past) - VARHDRSZ);
    else
        live_reset(driver);
}

static void feed_key(void *context)
{
    Applier *applier = context;
    const KeyState *state = applier->state;
    const bytea *past = state->bytes ? state->bytes : applier->template;
    applier->is_worth_keeping = true;
    if (applier->hooks)
        applier->is_worth_keeping = applier->hooks->begin_key(applier, past);
    else
        applier_load(applier->driver, past);
    if (!state->label && applier->driver->shared)
        live_limit_template(applier->driver, &applier->delivery);
    live_feed(applier->driver, &applier->delivery);
    live_save(applier->driver, STATE_WHOLE, &applier->bytes);
}

/* After an error the key keeps its old state, and the other keys go on. */
static bool feed_key_or_go_stale(Applier *applier, int64 rows)
{
    SolutionSink *sink = applier->sink;
    Effort *effort = &sink->buffer->effort;
    Detector *detector = applier->driver->detector;
    int64 added = sink->added;
    int64 credit = effort->rounds > 1 ? 0 : rows + 1;
    effort->solutions = Max(0, effort->solutions) + SOLUTIONS_PER_ROW * credit;
    effort->candidates = Max(0, effort->candidates) + CANDIDATES_PER_ROW * credit;
    detector->stats.candidates = 0;
    detector->max_candidates = applier->is_limited ? effort->candidates : INT64_MAX;

    ErrorData *error = attempt(feed_key, applier);
    effort->candidates -= applier->is_limited ? detector->stats.candidates : 0;
    if (!error)
        return true;
    if (sink->is_writing)
        ReThrowError(error);
    sink_discard(sink);
    sink->added = added;
    /* Or the worker would list it again in every round. */
    if (rows > 0 || !missed_any(&applier->monitor->stored))
        xact_add_miss(sink->buffer, xact_tag(),
                      &(Miss){error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED
                                  ? "limit"
                                  : "monitor broken",
                              psprintf("The key's new rows were not used: %s.", error->message),
                              .key = applier->state->label});
    applier->driver = applier_new_driver(applier);
    return false;
}

/* False if the key's state is left as it was. */
static bool visit(Applier *applier, KeyState *state, SlotSet processes)
{
    int64 rows = 0;
    applier->state = state;
    applier->key = state->label ? CStringGetTextDatum(state->label) : 0;
    applier->delivery.processes = processes;
    FOR_SLOTS (process, processes) {
        SegmentRecord extent = run_reader_extent(applier->reader, (int)process);
        applier->delivery.newest[process] = extent.last;
        rows += extent.count;
    }

    MemoryContext caller = MemoryContextSwitchTo(applier->context);
    bool is_fed = applier->hooks ? (feed_key(applier), true) : feed_key_or_go_stale(applier, rows);
    sink_flush(applier->sink);
    MemoryContextSwitchTo(caller);
    if (!is_fed)
        return false;
    bool is_idle = applier->delivery.advances_to != MOMENT_PAST &&
                   live_is_idle(applier->driver, applier->first_shared_end);
    if (state->label &&
        (is_idle || (!applier->is_worth_keeping && !(processes & ~applier->driver->shared))))
        state_delete(applier->table, state);
    else
        state_write(applier->table, state, &applier->bytes, live_horizon(applier->driver));
    return true;
}

static void visit_keyless(Applier *applier, bool has_keys)
{
    KeyState state = {NO_KEY_IDENTITY};
    bool changes = !has_keys || applier->table->has_all_keys;
    (changes ? state_lock : state_read)(applier->table, &state);
    if (changes && visit(applier, &state, applier->reader->shared))
        applier->first_shared_end = live_first_end(applier->driver);
    applier->template = state.bytes;
}

static KeyState current_key(const Applier *applier)
{
    ValueType *type = applier->monitor->binding->key;
    const char *label = value_print(type, applier->reader->key);
    return (KeyState){key_identity(type, applier->reader->key, label), label};
}

void applier_visit_keys(Applier *applier)
{
    RunReader *reader = applier->reader;
    StateTable *table = applier->table;
    bool has_keys = applier->monitor->binding->key != NULL;
    if (!has_keys || applier->driver->shared)
        visit_keyless(applier, has_keys);

    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    for (; has_keys && run_reader_next_key(reader); MemoryContextReset(applier->key_memory)) {
        KeyState state = current_key(applier);
        state_lock(table, &state);
        if (!visit(applier, &state, reader->keyed | reader->shared) && !state.bytes)
            state_delete(table, &state);
    }
    if (has_keys && table->has_all_keys &&
        (applier->delivery.advances_to != MOMENT_PAST || reader->shared ||
         (applier->hooks && applier->hooks->visits_all))) {
        KeyState state;
        MemoryContextSwitchTo(caller);
        state_begin_scan(table);
        for (MemoryContextSwitchTo(applier->key_memory); state_next_unwritten(table, &state);
             MemoryContextReset(applier->key_memory))
            if (state.label)
                visit(applier, &state, reader->shared);
    }
    MemoryContextSwitchTo(caller);
    oldest_rows_note(applier->monitor, applier->driver->oldest);
}
