#include "pg/live/repair/applier.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/live/catalog/clock.h"
#include "pg/rows/slots_json.h"
#include "pg/types/datums.h"

#define MAX_IDLE_BYTES ((size_t)64 * 1024)

void applier_require_owner(const Applier *applier)
{
    if (!applier_is_owner(applier))
        elog(ERROR, "only the owner can go on");
}

static void take_solution(const Applier *applier, const Solution *solution)
{
    applier_require_owner(applier);
    const LiveTable *live = &applier->monitor->live;
    XactBuffer *buffer = applier->sink->buffer;
    buffer->lag =
        max64(buffer->lag, applier->maintenance && present_moves(&applier->present, &applier->clock)
                               ? applier->present.lag
                               : UNBOUNDED);
    MemoryContextReset(live->row->scratch);
    solution_row_fill(live->row, applier->key, solution, applier->load->ids);
    MemoryContext caller = MemoryContextSwitchTo(live->row->scratch);
    live_table_take_row(live,
                        PointerGetDatum(live->has_episodes
                                            ? slots_json(applier->monitor->spec, live->slot_names,
                                                         solution, applier->driver->producer.lanes,
                                                         applier->load->ids, applier->evaluator)
                                            : NULL));
    MemoryContextSwitchTo(caller);
}

static bool ends_before_edit(const Applier *applier, const Solution *solution)
{
    return applier->maintenance && applier->present.edited_at != MOMENT_PAST &&
           solution_span(solution, applier->monitor->plan->slot_count).end_hi <
               applier_decided_before(applier);
}

static int64_t add_solution(void *context, const Solution *solution)
{
    Applier *applier = context;
    if (applier->is_limited && applier->sink->buffer->effort.solutions-- <= 0)
        RAISE(FAULT_LIMIT, "the rows give more solutions than one commit may write");
    if (applier->outlet == OUTLET_NONE || ends_before_edit(applier, solution))
        return UNLISTED_SOLUTION;
    take_solution(applier, solution);
    if (applier->outlet == OUTLET_SINK)
        return applier->hooks ? applier->hooks->add(applier, solution) : sink_add(applier->sink);
    solution_buffer_put(&applier->found, ++applier->found_count);
    return applier->found_count;
}

static void update_solution(void *context, int64_t solution_id, const Solution *solution)
{
    Applier *applier = context;
    if (applier->outlet == OUTLET_NONE)
        return;
    take_solution(applier, solution);
    if (applier->outlet == OUTLET_REPAIR)
        solution_buffer_put(&applier->found, solution_id);
    else if (applier->hooks)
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

void applier_miss(Applier *applier, int process, const Row *row, Miss miss)
{
    applier_require_owner(applier);
    /* Every key meets a shared row. It is listed once, for the state without a key. */
    if (row && (applier->driver->shared & SLOT_BIT(process)) && applier->state->label)
        return;
    miss.key = applier->state->label;
    if (row) {
        miss.process = spec_process(applier->monitor->spec, process)->name;
        miss.id = id_print(&applier->load->ids->codecs[process], row->id);
        miss.stamp = &row->span;
    }
    xact_add_miss(applier->sink->buffer, xact_tag(), &miss);
}

static void note_mishap(void *context, Mishap mishap, int process, const Row *row, Moment horizon)
{
    Applier *applier = context;
    MemoryContext scratch = applier->monitor->live.row->scratch;
    Miss miss = {MISS_UPDATED, row ? "It finishes a row that the monitor does not have."
                                   : "A solution no longer holds, because an ongoing row became an "
                                     "instant."};
    if (applier->outlet == OUTLET_NONE)
        return;
    MemoryContextReset(scratch);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    if (row && mishap != MISHAP_UNKNOWN_FINISH)
        miss = (Miss){
            MISS_LATE,
            psprintf("Its %s is %s, and its stream takes only times from %s on.",
                     mishap == MISHAP_LATE ? "start" : "finish",
                     moment_print(mishap == MISHAP_LATE ? row->span.start_lo : row->span.end_lo),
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
    if (applier->outlet == OUTLET_NONE || at <= applier->driver->failed_until)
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
    applier_require_owner(context);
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

static size_t driver_memory(void)
{
    return (size_t)work_mem * 1024 / 4;
}

LiveDriver *applier_new_driver(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    LiveOptions options = {monitor->spec->mode,
                           monitor->stored.lateness,
                           monitor->stored.skew,
                           driver_memory(),
                           applier,
                           add_solution,
                           update_solution,
                           note_mishap,
                           {applier, print_id, parse_id},
                           monitor->spec->flow,
                           applier->evaluator ? &applier->evaluator->core : NULL,
                           binding_processes(monitor->binding) & ~monitor->binding->keyed,
                           applier->maintenance != NULL,
                           &applier->clock,
                           &applier->present};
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

/* Of what it had, only its memory and its tools stay. */
static void begin_load(Applier *applier, SolutionSink *sink, Load *load, StateTable *table,
                       Maintenance *maintenance)
{
    const Monitor *monitor = sink->buffer->monitor;
    RunReader *reader = load_read(load);
    ASSERT(!maintenance == !monitor->stored.is_maintained);
    *applier =
        (Applier){monitor,
                  sink,
                  table,
                  .maintenance = maintenance,
                  .delivery = {&reader->rows, .advanced = MOMENT_PAST, .advances_to = MOMENT_PAST},
                  .context = applier->context,
                  .key_memory = applier->key_memory,
                  .load = load,
                  .reader = reader,
                  .evaluator = applier->evaluator,
                  .driver = applier->driver,
                  .spares = {NULL, applier->spares[1]},
                  .bytes = {applier->bytes.items, 0, applier->bytes.capacity},
                  .first_shared_end = MOMENT_FUTURE,
                  .shared_present = NO_PRESENT,
                  .checkpoints = {monitor->stored.id},
                  .stretch = applier->stretch};
}

static Applier *new_in(MemoryContext context, SolutionSink *sink, Load *load, StateTable *table,
                       Maintenance *maintenance)
{
    const Monitor *monitor = sink->buffer->monitor;
    Applier *applier = MemoryContextAllocZero(context, sizeof(Applier));
    applier->context = context;
    applier->key_memory = AllocSetContextCreate(context, "predrel key", ALLOCSET_DEFAULT_SIZES);
    begin_load(applier, sink, load, table, maintenance);
    MemoryContext caller = MemoryContextSwitchTo(context);
    if (monitor->spec->flow) {
        applier->evaluator = evaluator_new(monitor->spec, load->ids);
        applier->evaluator->on_error = note_failure;
        applier->evaluator->before_first_use = require_owner;
        applier->evaluator->hook_context = applier;
    }
    if (maintenance)
        applier->stretch = stretch_new(monitor->spec->pattern);
    applier->driver = applier_new_driver(applier);
    MemoryContextSwitchTo(caller);
    return applier;
}

Applier *applier_new(SolutionSink *sink, Load *load, StateTable *table, Maintenance *maintenance)
{
    return new_in(CurrentMemoryContext, sink, load, table, maintenance);
}

/* While it is at work its memory is the step's, so that an error leaves nothing half done. */
Applier *applier_resume(SolutionSink *sink, Load *load, StateTable *table, Maintenance *maintenance)
{
    Monitor *monitor = sink->buffer->monitor;
    Applier *applier = monitor->idle_applier;
    monitor->idle_applier = NULL;
    if (applier)
        MemoryContextSetParent(applier->context, CurrentMemoryContext);
    if (!applier || applier->driver->options.memory != driver_memory())
        return new_in(
            AllocSetContextCreate(CurrentMemoryContext, "predrel applier", ALLOCSET_DEFAULT_SIZES),
            sink, load, table, maintenance);
    begin_load(applier, sink, load, table, maintenance);
    if (applier->evaluator)
        applier->evaluator->ids = load->ids;
    live_renew(applier->driver, load->ids->orders);
    if (applier->spares[1])
        live_renew(applier->spares[1], load->ids->orders);
    return applier;
}

void applier_suspend(Applier *applier)
{
    Monitor *monitor = applier->sink->buffer->monitor;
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
    if (applier->maintenance)
        applier->clock = step_clock(applier->monitor, applier->maintenance->history.clock,
                                    max64(advanced, advances_to));
}

bool applier_holds_back(Applier *applier, int process, const Row *row)
{
    if (row->span.start_lo <= applier->clock.ahead_after)
        return false;
    /* The state without a key counts the shared rows. A key only needs to know when they are due.
     */
    if (applier->state->label && (applier->driver->shared & SLOT_BIT(process)))
        applier->present.ahead.first = min64(applier->present.ahead.first, row->span.start_lo);
    else
        present_note_ahead(&applier->present, process,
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
    if (!applier->state->label || !applier->template || !live_skimmed(driver))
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
    if (!applier->maintenance && !applier->state->label && driver->shared)
        live_limit_template(driver, delivery);
    live_feed(driver, delivery);
}
