#include "pg/live/repair/applier.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/live/catalog/clock.h"
#include "pg/rows/slots_json.h"
#include "pg/scan/progress.h"
#include "pg/types/datums.h"

#define MAX_IDLE_BYTES ((size_t)64 * 1024)

void step_become_owner(MonitorStep *step)
{
    if (!step->is_owner)
        step->caller = spec_become_owner(step->monitor->spec, step->monitor->stored.owner);
    step->is_owner = true;
}

static void take_solution(const Applier *applier, const Solution *solution)
{
    const LiveTable *live = &applier->monitor->live;
    const KeyPresent *present = &applier->key.present;
    XactBuffer *buffer = applier->step->sink.buffer;
    step_become_owner(applier->step);
    buffer->lag =
        max64(buffer->lag, present_moves(present, &applier->clock) ? present->lag : UNBOUNDED);
    MemoryContextReset(live->row->scratch);
    solution_row_fill(live->row, applier->key.label, solution, applier->load->ids);
    MemoryContext caller = MemoryContextSwitchTo(live->row->scratch);
    live_table_take_row(live, PointerGetDatum(slots_json(applier->monitor->spec, live->slot_names,
                                                         solution, applier->driver->producer.lanes,
                                                         applier->load->ids, applier->evaluator)));
    MemoryContextSwitchTo(caller);
}

static int64_t add_solution(void *context, const Solution *solution)
{
    Applier *applier = context;
    if (applier->step->is_commit && applier->step->sink.buffer->effort.solutions-- <= 0)
        RAISE(FAULT_LIMIT, "the rows give more solutions than one commit may write");
    if (applier->key.destination == TO_NOWHERE || applier->key.is_mute ||
        solution_span(solution, applier->monitor->plan->slot_count).end_hi <
            applier->key.earliest_new_end)
        return UNLISTED_SOLUTION;
    take_solution(applier, solution);
    if (applier->step->rebuild)
        progress_add_solutions(1);
    if (applier->key.destination == TO_LIVE_TABLE)
        return sink_add(&applier->step->sink);
    solution_buffer_put(&applier->found, ++applier->found_count);
    return applier->found_count;
}

static void update_solution(void *context, int64_t solution_id, const Solution *solution)
{
    Applier *applier = context;
    if (applier->key.destination == TO_NOWHERE || applier->key.is_mute)
        return;
    take_solution(applier, solution);
    if (applier->key.destination == TO_COMPARISON)
        solution_buffer_put(&applier->found, solution_id);
    else
        sink_update(&applier->step->sink, solution_id);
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

void applier_miss(Applier *applier, int process, const Row *row, Miss miss)
{
    step_become_owner(applier->step);
    /* Every key meets a shared row. It is listed once, for the state without a key. */
    if (applier->is_gathering || (row && (applier->driver->shared & SLOT_BIT(process)) &&
                                  applier_borrows_shared_rows(applier)))
        return;
    miss.key = applier->key.state->label;
    if (row) {
        miss.process = spec_process(applier->monitor->spec, process)->name;
        miss.id = id_print(&applier->load->ids->codecs[process], row->id);
        miss.stamp = &row->span;
    }
    xact_add_miss(applier->step->sink.buffer, xact_tag(), &miss);
}

static void note_problem(void *context, RowProblem problem, int process, const Row *row,
                         Moment horizon)
{
    Applier *applier = context;
    MemoryContext scratch = applier->monitor->live.row->scratch;
    Miss miss = {MISS_UPDATED, row ? "It finishes a row that the monitor does not have."
                                   : "A solution no longer holds, because an ongoing row became an "
                                     "instant."};
    if (applier->key.destination == TO_NOWHERE || (applier->key.is_mute && !row))
        return;
    step_become_owner(applier->step);
    MemoryContextReset(scratch);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    if (row && problem != PROBLEM_UNKNOWN_FINISH)
        miss = (Miss){
            MISS_LATE,
            psprintf("Its %s is %s, and its stream takes only times from %s on.",
                     problem == PROBLEM_LATE ? "start" : "finish",
                     moment_print(problem == PROBLEM_LATE ? row->span.start_lo : row->span.end_lo),
                     moment_print(horizon)),
            .hint = lateness_hint(applier, horizon)};
    applier_miss(applier, process, row, miss);
    MemoryContextSwitchTo(caller);
}

/* A preview or a repair can meet the same one again. */
static void note_failure(void *context, const Formula *formula, Moment at, const ErrorData *error)
{
    Applier *applier = context;
    const Span stamp = span_exact(at, at);
    if (applier->key.destination == TO_NOWHERE || at <= applier->driver->failed_until)
        return;
    applier->driver->failed_until = at;
    applier->driver->has_news = true;
    applier_miss(applier, -1, NULL,
                 (Miss){MISS_ERROR,
                        psprintf("%s, in %s at %s. It is NULL while it fails.", error->message,
                                 formula->what, moment_print(at)),
                        .stamp = &stamp});
}

static void require_owner(void *context)
{
    step_become_owner(((Applier *)context)->step);
}

static const IdCodec *id_codec(const Applier *applier, int process)
{
    return process == TEXT_VALUES ? &applier->load->ids->texts
                                  : &applier->load->ids->codecs[process];
}

static const char *print_id(void *context, int process, Id id)
{
    const Applier *applier = context;
    MemoryContext scratch = applier->monitor->live.row->scratch;
    MemoryContextReset(scratch);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    const char *text = text_for_storing(id_print(id_codec(applier, process), id));
    MemoryContextSwitchTo(caller);
    return text;
}

static Id parse_id(void *context, int process, const char *text)
{
    const Applier *applier = context;
    const IdCodec *codec = id_codec(applier, process);
    MemoryContext scratch = applier->monitor->live.row->scratch;
    MemoryContextReset(scratch);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Datum value = parse_stored_text(codec->type, text);
    Id id =
        process == TEXT_VALUES ? text_encode(applier->load->ids, value) : id_encode(codec, value);
    MemoryContextSwitchTo(caller);
    return id;
}

static int64_t put_page(void *context, const Bytes *page)
{
    const Applier *applier = context;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    const int64 number = state_pages_put(&applier->key.state->pages, page);
    MemoryContextSwitchTo(caller);
    return number;
}

static Codec get_page(void *context, int64_t number)
{
    const Applier *applier = context;
    KeyState *state = applier->key.state;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    const Codec page =
        state_pages_get(&state->pages, applier->monitor->stored.id, state->identity, number);
    MemoryContextSwitchTo(caller);
    return page;
}

static Gathering *find_gathering(void *context, const FlowCell *cell)
{
    const Applier *applier = context;
    return applier->is_gathering && cell->scope == &applier->driver->flow->scope
               ? &applier->group->gatherings[cell->node->group_place]
               : NULL;
}

static const GroupSignal *find_signal(void *context, const FlowCell *cell, Tick from)
{
    const Applier *applier = context;
    if (applier_reads_group(applier))
        return group_values_from(&applier->group->values[cell->node->group_place], from);
    return applier->group && !applier->is_gathering ? &applier->group->blank : NULL;
}

static size_t driver_memory(void)
{
    return (size_t)work_mem * 1024 / 4;
}

LiveDriver *applier_new_driver(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    const MonitorRow *stored = &monitor->stored;
    const Duration skew = stored->can_repair ? max64(stored->skew, stored->lateness) : stored->skew;
    const LiveOptions options = {
        .mode = monitor->spec->mode,
        .lateness = stored->lateness,
        .skew = skew,
        .grace = stored->can_repair && skew == 0 ? GRACE : 0,
        .skew_covers_shared = stored->can_repair,
        .memory = driver_memory(),
        .context = applier,
        .add = add_solution,
        .update = update_solution,
        .miss = note_problem,
        .printer = {applier, print_id, parse_id},
        .flow = monitor->spec->flow,
        .evaluator = applier->evaluator ? &applier->evaluator->core : NULL,
        .keyless_sources = binding_processes(monitor->binding) & ~monitor->binding->keyed,
        .clock = &applier->clock,
        .present = &applier->key.present,
        .pages = {applier, put_page, get_page, {applier, print_id, parse_id}},
        .attributes = applier->attributes,
        .groups = {applier, find_gathering, find_signal},
        .shuns_pages = &applier->key.is_template,
        .shows_only_certain = !stored->can_repair};
    MemoryContext caller = MemoryContextSwitchTo(applier->context);
    LiveDriver *driver = live_new(monitor->plan, &options, applier->load->ids->orders);
    MemoryContextSwitchTo(caller);
    return driver;
}

LiveDriver *applier_spare(Applier *applier, int which)
{
    LiveDriver **spare = &applier->spares[which];
    if (!*spare)
        *spare = applier_new_driver(applier);
    (*spare)->detector->stats.candidates = 0;
    (*spare)->detector->max_candidates = applier->driver->detector->max_candidates;
    if ((*spare)->flow)
        (*spare)->flow->max_periods = applier->driver->flow->max_periods;
    return *spare;
}

static Applier *new_tools(const Monitor *monitor, Load *load)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "predrel applier", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    Applier *applier = NEW(Applier);
    *applier = (Applier){
        .monitor = monitor,
        .load = load,
        .context = context,
        .key_memory = AllocSetContextCreate(context, "predrel key", ALLOCSET_START_SMALL_SIZES),
        .stretch = stretch_new(monitor->spec->pattern)};
    if (monitor->spec->flow) {
        applier->evaluator = evaluator_new(monitor->spec, load->ids);
        applier->evaluator->on_error = note_failure;
        applier->evaluator->before_first_use = require_owner;
        applier->evaluator->hook_context = applier;
    }
    applier->driver = applier_new_driver(applier);
    MemoryContextSwitchTo(caller);
    return applier;
}

/* While the tools are at work their memory is the step's, so that an error leaves nothing half
 * done. */
static Applier *take_tools(Monitor *monitor, Load *load)
{
    Applier *applier = monitor->idle_applier;
    monitor->idle_applier = NULL;
    if (applier)
        MemoryContextSetParent(applier->context, CurrentMemoryContext);
    if (!applier || applier->driver->options.memory != driver_memory())
        return new_tools(monitor, load);
    if (applier->evaluator)
        applier->evaluator->ids = load->ids;
    live_renew(applier->driver, load->ids->orders);
    if (applier->spares[1])
        live_renew(applier->spares[1], load->ids->orders);
    return applier;
}

Applier *applier_new(const Monitor *monitor, MonitorStep *step, Load *load, StateTable *table)
{
    Applier *applier =
        step->is_owner ? new_tools(monitor, load) : take_tools(step->sink.buffer->monitor, load);
    RunReader *reader = load_read(load);
    *applier = (Applier){.monitor = monitor,
                         .step = step,
                         .table = table,
                         .load = load,
                         .reader = reader,
                         .delivery = {.rows = &reader->rows},
                         .shared_present = NO_PRESENT,
                         .first_shared_end = MOMENT_FUTURE,
                         .context = applier->context,
                         .key_memory = applier->key_memory,
                         .evaluator = applier->evaluator,
                         .driver = applier->driver,
                         .spares = {NULL, applier->spares[1]},
                         .stretch = applier->stretch,
                         .bytes = applier->bytes,
                         .checkpoints = {.monitor = monitor->stored.id}};
    FOR_SLOTS (process, monitor->spec->attributes)
        applier->attributes[process] = SCALAR_NULL;
    return applier;
}

void applier_suspend(Applier *applier)
{
    Monitor *monitor = applier->step->sink.buffer->monitor;
    ASSERT(!monitor->idle_applier && !(applier->evaluator && applier->evaluator->states));
    if (MemoryContextMemAllocated(applier->context, false) > MAX_IDLE_BYTES)
        return;
    MemoryContextSetParent(applier->context, monitor->context);
    monitor->idle_applier = applier;
}

void applier_set_advance(Applier *applier, Moment advanced, Moment advances_to)
{
    applier->delivery.advanced = applier->advanced = advanced;
    applier->delivery.advances_to = advances_to;
    applier->clock =
        step_clock(applier->monitor, applier->step->history.clock, max64(advanced, advances_to));
}

bool applier_holds_back(Applier *applier, int process, const Row *row)
{
    if (row->span.start_lo <= applier->clock.ahead_after)
        return false;
    /* The state without a key counts the shared rows. A key only needs to know when they are due.
     */
    if (applier_borrows_shared_rows(applier) && (applier->driver->shared & SLOT_BIT(process)))
        applier->key.present.ahead.first =
            min64(applier->key.present.ahead.first, row->span.start_lo);
    else
        present_note_ahead(&applier->key.present, process,
                           process_has_samples(spec_process(applier->monitor->spec, process)),
                           row->span.start_lo);
    applier->driver->has_news = true;
    return true;
}

void applier_load(LiveDriver *driver, const bytea *past)
{
    if (past)
        live_load(driver, VARDATA(past), VARSIZE(past) - VARHDRSZ);
    else
        live_reset(driver);
}

void applier_load_key(Applier *applier, LiveDriver *driver, const bytea *past)
{
    applier_load(driver, past);
    if (!applier->key.state->label || !applier->template || !live_shared_readings(driver))
        return;
    if (!applier->loaded_template) {
        LiveDriver *template = applier_new_driver(applier);
        applier_load(template, applier->template);
        applier->loaded_template = template;
    }
    live_catch_up(driver, applier->loaded_template);
}

void applier_feed(Applier *applier, LiveDriver *driver, const Delivery *delivery)
{
    if (applier_is_at_template(applier) && !driver->options.skew_covers_shared)
        live_limit_template(driver, delivery);
    live_feed(driver, delivery);
}
