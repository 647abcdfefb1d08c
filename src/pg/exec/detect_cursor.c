#include "pg/exec/detect_cursor.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/remote/gather.h"
#include "pg/scan/progress.h"

#define PROGRESS_SOLUTIONS 256

DetectCursor *cursor_new(const Request *request)
{
    DetectCursor *cursor = NEW(DetectCursor);
    *cursor = (DetectCursor){*request,
                             {&cursor->request, plan_compile(request->spec->pattern)},
                             request->max_solutions,
                             solution_row_new(request->spec->pattern),
                             slot_names(request->spec->pattern)};
    return cursor;
}

/* What the key has shown goes into the tally. */
static void leave_key(DetectCursor *cursor)
{
    Tally *tally = &cursor->keys.tally;
    if (!cursor->intervals)
        return;
    tally->left_undecided |= cursor->detector->stats.left_undecided && !cursor->keys.is_cut_short;
    cursor->keys.figures.intervals += cursor->detector->stats.intervals;
    cursor->detector->stats.intervals = 0;
    tally->gave_up |= cursor->detector->judge.gave_up;
    FOR_SLOTS (process, cursor->request.processes)
        tally->conflicts |=
            batch_producer_saw_conflict(cursor->intervals, (int)process) ? SLOT_BIT(process) : 0;
    host_free(DatumGetPointer(cursor->label));
    cursor->label = 0;
    cursor->driver.producer = NULL;
}

void cursor_open(DetectCursor *cursor)
{
    key_cursor_open(&cursor->keys);
}

void cursor_close(DetectCursor *cursor)
{
    leave_key(cursor);
    cursor->intervals = NULL;
    key_cursor_close(&cursor->keys);
    if (cursor->gathered)
        tuplestore_end(cursor->gathered);
}

Figures cursor_figures(const DetectCursor *cursor)
{
    Figures figures = cursor->keys.figures;
    figures.intervals += cursor->intervals ? cursor->detector->stats.intervals : 0;
    if (cursor->request.spec->layout != LAYOUT_LOCAL) {
        figures.paths = READ_FROM_SHARDS;
        FOR_SLOTS (process, cursor->request.processes)
            figures.rows += cursor->keys.tally.counts[process].kept;
    }
    return figures;
}

typedef struct Pulling {
    DetectCursor *cursor;
    Work pull;
    void *context;
} Pulling;

static void open_and_pull(void *context)
{
    const Pulling *pulling = context;
    cursor_open(pulling->cursor);
    pulling->pull(pulling->context);
    cursor_close(pulling->cursor);
}

void cursor_run(DetectCursor *cursor, Work pull, void *context)
{
    progress_run(cursor->request.spec, open_and_pull, &(Pulling){cursor, pull, context});
}

bool cursor_next_key(DetectCursor *cursor)
{
    KeyCursor *keys = &cursor->keys;
    leave_key(cursor);
    if (!key_cursor_next(keys)) {
        cursor->intervals = NULL;
        return false;
    }
    if (cursor->round_number != keys->round_number) {
        MemoryContext caller = MemoryContextSwitchTo(keys->memory);
        cursor->round_number = keys->round_number;
        cursor->intervals = keys->intervals;
        cursor->detector =
            detector_new(keys->plan, &cursor->request.search, cursor->intervals->producer.lanes);
        MemoryContextSwitchTo(caller);
    }
    return true;
}

Producer *cursor_intervals(DetectCursor *cursor, SlotSet processes)
{
    return batch_producer_start(cursor->intervals, processes);
}

static bool has_window(const Request *request)
{
    return request->since != MOMENT_PAST || request->until != MOMENT_FUTURE;
}

static bool is_in_window(const Request *request, const Solution *solution)
{
    const int count = request->spec->pattern->slot_count;
    const Span span = solution_as_container(solution, count, solution_span(solution, count));
    return (span.start_lo < request->until || request->until == MOMENT_FUTURE) &&
           (span.end_hi > request->since ||
            (span.end_hi == request->since && span_is_instant(&span)));
}

const Solution *cursor_next_solution(DetectCursor *cursor)
{
    MemoryContext caller = MemoryContextSwitchTo(cursor->keys.memory);
    if (!cursor->driver.producer) {
        cursor->detector->solutions_left =
            has_window(&cursor->request) ? INT64_MAX : cursor->solutions_left;
        detector_reset(cursor->detector);
        cursor->driver =
            driver_start(cursor_intervals(cursor, cursor->keys.plan->processes), cursor->detector);
        if (cursor->request.spec->flow)
            cursor->driver.stretch = within_work_mem(DEFAULT_STRETCH);
    }
    const Solution *solution = cursor->solutions_left > 0 ? driver_next(&cursor->driver) : NULL;
    while (solution && has_window(&cursor->request) && !is_in_window(&cursor->request, solution))
        solution = driver_next(&cursor->driver);
    MemoryContextSwitchTo(caller);
    cursor->solutions_left -= solution != NULL;
    if (solution && ++cursor->unreported == PROGRESS_SOLUTIONS) {
        progress_add_solutions(cursor->unreported);
        cursor->unreported = 0;
    }
    return solution;
}

static void put_slots(SolutionRow *row, Datum slots)
{
    row->values[SOLUTION_COLUMNS] = slots;
    row->nulls[SOLUTION_COLUMNS] = false;
}

SolutionRow *cursor_next_row_of_key(DetectCursor *cursor)
{
    const Solution *solution = cursor_next_solution(cursor);
    if (!solution)
        return NULL;
    if (cursor->request.is_for_episodes)
        MemoryContextReset(cursor->row->scratch);
    char *label = cursor->label ? NULL : key_cursor_label(&cursor->keys);
    if (label) {
        cursor->label = CStringGetTextDatum(label);
        pfree(label);
    }
    solution_row_fill(cursor->row, cursor->label, solution, cursor->keys.load->ids);
    if (cursor->request.is_for_episodes && !cursor->request.skips_slots) {
        MemoryContext caller = MemoryContextSwitchTo(cursor->row->scratch);
        put_slots(cursor->row,
                  PointerGetDatum(slots_json(cursor->request.spec, cursor->slot_names, solution,
                                             cursor->intervals->producer.lanes,
                                             cursor->keys.load->ids, cursor->keys.evaluator)));
        MemoryContextSwitchTo(caller);
    }
    return cursor->row;
}

static const char *quote_moment(Moment moment, Moment none)
{
    return moment == none ? "NULL" : quote_literal_cstr(moment_print(moment));
}

/* As the arguments of predrel.detect or episodes, in text that reads the same on any server. */
static char *print_request(const Request *request, LogAge age)
{
    const DetectorOptions *search = &request->search;
    const char *keys =
        request->keys
            ? quote_literal_cstr(datum_print(TEXTARRAYOID, PointerGetDatum(request->keys)))
            : "NULL";
    const char *ended = request->as_of != MOMENT_FUTURE || age == LOG_UNTESTED ? "NULL"
                        : age == LOG_OVER                                      ? "true"
                                                                               : "false";
    const char *middle =
        request->is_for_episodes
            ? psprintf("%s, %s, %s, %s, '%s'", quote_moment(request->since, MOMENT_PAST),
                       quote_moment(request->until, MOMENT_FUTURE), keys,
                       request->process ? quote_literal_cstr(request->process) : "NULL",
                       mode_names[search->mode])
            : psprintf("'%s', %s, %s, %s", mode_names[search->mode],
                       quote_moment(search->first_end, MOMENT_PAST),
                       search->last_end == MOMENT_FUTURE
                           ? "NULL"
                           : quote_literal_cstr(moment_print(moment_next(search->last_end))),
                       keys);
    return psprintf("%s, %s, %s, %s, " INT64_FORMAT ", %s, NULL, %s",
                    quote_literal_cstr(request->spec->name), middle,
                    quote_moment(request->as_of, MOMENT_FUTURE), search->maybe ? "true" : "false",
                    request->max_solutions, ended, quote_literal_cstr(moment_print(request->now)));
}

static void gather(DetectCursor *cursor, LogAge age)
{
    tuplestore_clear(cursor->gathered);
    cursor->gathered_row =
        shards_detect(cursor->keys.binding, print_request(&cursor->request, age),
                      has_window(&cursor->request) && cursor->request.is_for_episodes,
                      cursor->gathered, &cursor->keys.tally);
}

/* Each shard has tested only its own part of the log, so one may have been wrong about the whole.
 */
static bool shards_disagree_on_age(DetectCursor *cursor)
{
    return cursor->request.age == LOG_UNTESTED && cursor->keys.tally.has_ended_key &&
           key_cursor_age(&cursor->keys) == LOG_CURRENT;
}

/* A shard sends an episode's finish, a blank, and its slots. */
static void take_payload(SolutionRow *row, Datum payload)
{
    char *slots;
    row->finish = strtoi64(TextDatumGetCString(payload), &slots, 10);
    put_slots(row, parse_stored_text(&(ValueType){JSONBOID, -1}, slots));
}

static SolutionRow *next_gathered_row(DetectCursor *cursor)
{
    if (!cursor->gathered) {
        cursor->gathered = tuplestore_begin_heap(false, false, work_mem);
        gather(cursor, cursor->request.age);
        if (shards_disagree_on_age(cursor))
            gather(cursor, LOG_CURRENT);
    }
    TupleTableSlot *gathered = cursor->gathered_row;
    if (!gathered || cursor->solutions_left-- == 0 ||
        !tuplestore_gettupleslot(cursor->gathered, true, false, gathered))
        return NULL;
    slot_getallattrs(gathered);
    memcpy(cursor->row->values, gathered->tts_values, sizeof(Datum) * SOLUTION_COLUMNS);
    memcpy(cursor->row->nulls, gathered->tts_isnull, sizeof(bool) * SOLUTION_COLUMNS);
    if (cursor->request.is_for_episodes) {
        MemoryContextReset(cursor->row->scratch);
        MemoryContext caller = MemoryContextSwitchTo(cursor->row->scratch);
        take_payload(cursor->row, gathered->tts_values[SOLUTION_COLUMNS]);
        MemoryContextSwitchTo(caller);
    }
    return cursor->row;
}

SolutionRow *cursor_next_row(DetectCursor *cursor)
{
    if (cursor->request.spec->layout == LAYOUT_KEY)
        return next_gathered_row(cursor);
    SolutionRow *row = cursor->intervals ? cursor_next_row_of_key(cursor) : NULL;
    while (!row && (cursor->solutions_left > 0 || !cursor->intervals) && cursor_next_key(cursor))
        row = cursor_next_row_of_key(cursor);
    return row;
}
