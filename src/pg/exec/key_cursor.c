#include "pg/exec/key_cursor.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "core/window/lane_bounds.h"
#include "core/window/log_end.h"
#include "pg/exec/odd_stamps.h"
#include "pg/remote/gather.h"
#include "pg/scan/key_list.h"
#include "pg/scan/progress.h"
#include "pg/scan/recent_rows.h"

#define MIN_SLACK USECS_PER_MINUTE
#define SLACK_GROWTH 4
#define MAX_CUT_ROUNDS 10
/* An episode that is still going on has no end to be found, so few rounds look for one. */
#define MAX_SHORT_ROUNDS 2

typedef struct Round {
    MemoryContext lasting;
    Duration slack;
    Selection selection;
    const Keys *wanted; /* sorted; NULL for all */
    ScanBounds *bounds; /* NULL if it cuts nothing, as is the next */
    LaneBounds *lanes;
    Moment flow_cut; /* or MOMENT_PAST */
    Moment as_of;    /* the request's, or an upper cut */
    int passed;      /* of the wanted keys, while those without rows are deferred; otherwise -1 */
    Keys *deferred;
    bool has_sought_keys;
    bool has_begun;
    bool repeats; /* the next round takes the same keys as this one */
    bool is_last;
    /* When too many were deferred, the round ends early. The next takes all keys after this one. */
    bool has_last_done;
    Datum last_done;
    const Keys *also_wanted;
} Round;

static bool has_keys(const KeyCursor *cursor)
{
    return cursor->binding->keyed & cursor->request->processes;
}

static bool is_wanted(const KeyCursor *cursor, Datum key)
{
    const Round *round = cursor->round;
    ValueType *type = cursor->binding->key;
    if (round->has_last_done && value_order_keys(type, key, round->last_done) <= 0)
        return keys_include(round->also_wanted, type, key);
    return !round->wanted || keys_include(round->wanted, type, key);
}

static void test_age(KeyCursor *cursor)
{
    if (cursor->tally.age == LOG_UNTESTED)
        cursor->tally.age =
            sources_have_recent_row(cursor->binding, cursor->request->now) ? LOG_CURRENT : LOG_OVER;
}

static LogEnd end_in_current_log(const KeyCursor *cursor)
{
    const Request *request = cursor->request;
    const Moment last =
        cursor->tally.stamps.has_future
            ? last_row_time(request->spec->pattern, &cursor->reader->rows, request->processes)
            : MOMENT_PAST;
    return (LogEnd){max64(last, request->now), request->now};
}

/* To find out whether the log is current can take a scan, so that waits until a key needs it. */
static void choose_end_of_key(KeyCursor *cursor)
{
    if (cursor->round->as_of != MOMENT_FUTURE)
        return;
    if (cursor->tally.age == LOG_UNTESTED &&
        (cursor->request->signals || cursor->uses_groups ||
         log_end_matters(cursor->plan, cursor->intervals, end_in_current_log(cursor),
                         cursor->request->search.last_end)))
        test_age(cursor);
    cursor->tally.has_ended_key |= cursor->tally.age == LOG_OVER;
    const LogEnd end = cursor->tally.age == LOG_CURRENT ? end_in_current_log(cursor) : LOG_IS_OVER;
    cursor->intervals->end = cursor->fleet ? fleet_end(cursor->fleet, end) : end;
}

static bool ignores_silent_keys(const KeyCursor *cursor)
{
    const FlowPlan *flow = cursor->request->spec->flow;
    return flow && has_keys(cursor) && !cursor->request->signals &&
           flow_ignores_silent_keys(cursor->plan, flow);
}

static bool is_covered(const KeyCursor *cursor)
{
    ScanBounds *bounds = cursor->round->bounds;
    LaneBounds *lanes = cursor->round->lanes;
    if (lanes)
        lanes->ignores_key = !cursor->round->has_begun && ignores_silent_keys(cursor);
    return (!bounds ||
            scan_bounds_is_enough(bounds, &cursor->reader->rows, cursor->load->ids->orders)) &&
           (!lanes || lane_bounds_is_enough(lanes, cursor->intervals));
}

static void defer_key(const KeyCursor *cursor, Datum key)
{
    Round *round = cursor->round;
    const ValueType *type = cursor->binding->key;
    MemoryContext caller = MemoryContextSwitchTo(round->lasting);
    PUSH(*round->deferred) = datumCopy(key, type->by_value, type->length);
    MemoryContextSwitchTo(caller);
    if (round->deferred->count == MAX_DEFERRED_KEYS) {
        round->repeats = round->has_last_done = true;
        round->last_done = LAST(*round->deferred);
        round->also_wanted = round->deferred;
    }
}

/* Defers the wanted keys before this one, or if it is NULL, the rest. */
static void defer_keys_without_rows(const KeyCursor *cursor, const Datum *key)
{
    Round *round = cursor->round;
    for (; round->passed >= 0 && round->passed < round->wanted->count; round->passed++) {
        Datum wanted = round->wanted->items[round->passed];
        int order = key ? value_order_keys(cursor->binding->key, wanted, *key) : -1;
        if (order > 0)
            return;
        if (order < 0)
            defer_key(cursor, wanted);
    }
}

static bool next_key_with_rows(const KeyCursor *cursor)
{
    SharedKeys *shared = cursor->shared;
    if (!shared)
        return run_reader_next_key(cursor->reader);
    for (const uint64 claimed = pg_atomic_fetch_add_u64(shared->unclaimed, 1);
         shared->place <= claimed; shared->place++)
        if (!(shared->place == claimed ? run_reader_next_key : run_reader_skip_key)(cursor->reader))
            return false;
    return true;
}

static bool is_wanted_group(const KeyCursor *cursor, const char *name)
{
    Datum wanted;
    bool is_null;
    if (!cursor->request->keys)
        return true;
    for (ArrayIterator each = array_create_iterator(cursor->request->keys, 0, NULL);
         array_iterate(each, &wanted, &is_null);)
        if (!is_null && texts_are_equal(TextDatumGetCString(wanted), name))
            return true;
    return false;
}

static bool next_group(KeyCursor *cursor)
{
    Fleet *fleet = cursor->fleet;
    for (fleet->group = fleet->group ? fleet->group + 1 : fleet->groups.items;
         fleet->group <= &LAST(fleet->groups); fleet->group++) {
        if (!fleet->group->has_rows || !is_wanted_group(cursor, fleet->group->name))
            continue;
        choose_end_of_key(cursor);
        return true;
    }
    return false;
}

static bool next_key_of_round(KeyCursor *cursor)
{
    Round *round = cursor->round;
    if (cursor->goes_by_groups)
        return next_group(cursor);
    if (!round->has_begun) {
        if (!has_keys(cursor))
            choose_end_of_key(cursor);
        /* Before the first key, the reader stands for all keys that have no rows within the cuts.
         */
        round->repeats = !is_covered(cursor);
        round->has_begun = true;
        if (!has_keys(cursor))
            return !round->repeats;
        round->passed =
            round->repeats && round->wanted && round->wanted->count < MAX_DEFERRED_KEYS ? 0 : -1;
        round->repeats &= round->passed < 0;
    }
    while (has_keys(cursor) && !round->repeats && next_key_with_rows(cursor)) {
        if (!is_wanted(cursor, cursor->reader->key))
            continue;
        defer_keys_without_rows(cursor, &cursor->reader->key);
        if (cursor->fleet)
            fleet_choose(cursor->fleet, &cursor->reader->key);
        choose_end_of_key(cursor);
        if (is_covered(cursor))
            return true;
        defer_key(cursor, cursor->reader->key);
    }
    if (has_keys(cursor))
        defer_keys_without_rows(cursor, NULL);
    return false;
}

static void select_rows(const KeyCursor *cursor, Round *round)
{
    Selection *selection = &round->selection;
    *selection = selection_of_all(cursor->binding);
    selection->processes = cursor->request->processes;
    selection->keys = cursor->uses_groups ? NULL : round->wanted;
    selection->now = cursor->request->now;
    FOR_SLOTS (process, selection->processes) {
        if (round->bounds)
            selection->cuts[process] = round->bounds->cuts[process];
        if (round->flow_cut != MOMENT_PAST)
            selection->cuts[process].from = round->flow_cut;
        if (round->as_of != MOMENT_FUTURE)
            selection->cuts[process].to = round->as_of;
    }
}

/* A cut must not hide a row in the future, since a key of a current log runs on to its last one. */
static bool may_hide_future(const KeyCursor *cursor, Moment upper_cut)
{
    return cursor->request->as_of == MOMENT_FUTURE && cursor->tally.age != LOG_OVER &&
           upper_cut >= cursor->request->now;
}

static void cut_rows(const KeyCursor *cursor, Round *round)
{
    const Request *request = cursor->request;
    bool has_as_of = round->as_of != MOMENT_FUTURE;
    round->bounds = NEW(ScanBounds);
    *round->bounds = (ScanBounds){cursor->plan,
                                  request->search.first_end,
                                  request->search.last_end,
                                  request->search.maybe,
                                  cursor->binding->format.is_wide,
                                  round->wanted != NULL,
                                  has_as_of};
    if (has_as_of)
        scan_bounds_include_open(round->bounds, round->as_of);
    else if (cursor->tally.age != LOG_OVER)
        scan_bounds_include_open(round->bounds, request->now);
    bool cuts_any = scan_bounds_cut(round->bounds, round->slack);
    FOR_SLOTS (process, cuts_any && !has_as_of ? request->processes : 0) {
        const Moment to = round->bounds->cuts[process].to;
        if (may_hide_future(cursor, to == MOMENT_FUTURE ? round->bounds->last_end : to)) {
            round->bounds->last_end = MOMENT_FUTURE;
            cuts_any = scan_bounds_cut(round->bounds, round->slack);
            break;
        }
    }
    if (!cuts_any)
        round->bounds = NULL;
}

static void cut_nothing(const KeyCursor *cursor, Round *round)
{
    round->bounds = NULL;
    round->lanes = NULL;
    round->flow_cut = MOMENT_PAST;
    round->as_of = cursor->request->as_of;
}

/* False if there are no cuts to make, or no index to make them pay. */
static bool cut_round(const KeyCursor *cursor, Round *round)
{
    const Request *request = cursor->request;
    const FlowPlan *flow = request->spec->flow;
    const Moment since = request->search.first_end;
    const Moment until = flow ? min64(request->until, request->search.last_end) : request->until;
    LaneBounds lanes = {cursor->plan, MOMENT_PAST, MOMENT_FUTURE, (size_t)work_mem * 1024,
                        request->signals};
    Moment upper_cut = moment_add(moment_add(until, round->slack),
                                  min64(plan_look_back(cursor->plan), DURATION_MAX));
    if (upper_cut < min64(request->as_of, LAST_MOMENT_WITH_TICK) && upper_cut > MOMENT_MIN &&
        cursor->round_number <= MAX_SHORT_ROUNDS && request->search.mode == MODE_ALL &&
        plan_can_be_cut_short(cursor->plan) && !may_hide_future(cursor, upper_cut)) {
        lanes.until = until;
        round->as_of = upper_cut;
    }
    /* A key that fell silent long ago can still have an ongoing interval. */
    if (flow && since < LAST_MOMENT_WITH_TICK &&
        (round->wanted || !has_keys(cursor) || ignores_silent_keys(cursor)) &&
        !cursor->binding->format.is_wide && flow_can_be_cut(cursor->plan, flow, request->signals)) {
        round->flow_cut =
            moment_floor(moment_widen(since) - flow_look_back(cursor->plan, flow) - round->slack);
        lanes.since = round->flow_cut == MOMENT_PAST ? MOMENT_PAST : since;
    }
    if (!flow)
        cut_rows(cursor, round);
    if (lanes.since != MOMENT_PAST || lanes.until != MOMENT_FUTURE)
        *(round->lanes = NEW(LaneBounds)) = lanes;
    select_rows(cursor, round);
    return (round->bounds || round->lanes) && selection_pays(&round->selection, cursor->binding);
}

static bool cuts_past_of_keys(const KeyCursor *cursor, const Round *round)
{
    FOR_SLOTS (process, cursor->binding->keyed & cursor->request->processes)
        if (round->selection.cuts[process].from == MOMENT_PAST)
            return false;
    return true;
}

/* Where only a list of the keys lets a window spare the past, the sources are asked for it. */
static bool cut_round_with_any_keys(const KeyCursor *cursor, Round *round)
{
    const Request *request = cursor->request;
    const bool cuts = cut_round(cursor, round);
    if (round->wanted || round->has_sought_keys || !has_keys(cursor) ||
        request->search.first_end == MOMENT_PAST || request->spec->layout != LAYOUT_LOCAL ||
        cursor->binding->format.is_wide || plan_look_back(cursor->plan) == UNBOUNDED ||
        (cuts && cuts_past_of_keys(cursor, round)))
        return cuts;
    round->has_sought_keys = true;
    Round listed = *round;
    MemoryContext caller = MemoryContextSwitchTo(round->lasting);
    listed.wanted = keys_of_sources(cursor->binding, request->processes, MAX_DEFERRED_KEYS);
    MemoryContextSwitchTo(caller);
    cut_nothing(cursor, &listed);
    if (!listed.wanted || !cut_round(cursor, &listed) || !cuts_past_of_keys(cursor, &listed))
        return cuts;
    *round = listed;
    return true;
}

static void make_producer(KeyCursor *cursor)
{
    const Request *request = cursor->request;
    const Spec *spec = request->spec;
    cursor->intervals =
        batch_producer_new(spec->pattern, &cursor->reader->rows, cursor->load->ids->orders);
    cursor->intervals->end.as_of = cursor->round->as_of;
    cursor->is_cut_short = cursor->round->as_of != request->as_of;
    if (!spec->flow)
        return;
    evaluator_check_rights(spec);
    cursor->evaluator = evaluator_new(spec, cursor->load->ids);
    cursor->evaluator->key_type = has_keys(cursor) ? cursor->binding->key : NULL;
    cursor->evaluator->lacks_subtransactions = cursor->shared && !HAS_PARALLEL_SUBTRANSACTIONS;
    cursor->evaluator->reader = cursor->reader;
    batch_producer_add_flow(cursor->intervals, spec->flow, &cursor->evaluator->core,
                            request->is_for_episodes);
    cursor->intervals->flow->scope.cut = tick_of(cursor->round->flow_cut);
    cursor->intervals->flow->rows_at_once = within_work_mem(ROWS_AT_ONCE);
    if (spec_is_fleet(spec))
        cursor->fleet = fleet_new(cursor->load, cursor->intervals);
}

static void gather_groups(KeyCursor *cursor)
{
    choose_end_of_key(cursor);
    fleet_gather(cursor->fleet, cursor->reader, cursor->request->processes, cursor->intervals->end);
    run_reader_restart(cursor->reader);
}

static Load *load_rows(const KeyCursor *cursor, const Selection *selection)
{
    const SharedKeys *shared = cursor->shared;
    if (cursor->request->spec->layout != LAYOUT_LOCAL)
        return shards_load(cursor->binding, selection);
    Load *load = load_new(cursor->binding, selection, NULL);
    if (!shared) {
        load_sources(load, ACT_AS_A_SELECT);
        return load;
    }
    id_store_begin_part(load->ids, shared->own_part, NULL);
    for (int i = 0; i < shared->part_count; i++)
        load_adopt_part(load, shared->files, &shared->parts[i]);
    return load;
}

static void take_stamps(KeyCursor *cursor, const StampSummary *stamps)
{
    Tally *tally = &cursor->tally;
    refuse_odd_stamps(cursor->request->spec, stamps);
    stamp_summary_add(&tally->stamps, stamps);
    if (tally->age == LOG_UNTESTED && (stamps->has_recent || !stamps->is_partial))
        tally->age = stamps->has_recent ? LOG_CURRENT : LOG_OVER;
}

static void begin_round(KeyCursor *cursor)
{
    Round *round = cursor->round;
    round->deferred = MemoryContextAllocZero(round->lasting, sizeof(Keys));
    round->has_begun = false;
    cut_nothing(cursor, round);
    if (cursor->round_number++ >= MAX_CUT_ROUNDS || round->has_last_done ||
        cursor->request->reads_all_times || cursor->uses_groups ||
        !cut_round_with_any_keys(cursor, round))
        cut_nothing(cursor, round);
    select_rows(cursor, round);
    cursor->load = load_rows(cursor, &round->selection);
    figures_add(&cursor->figures, &cursor->load->figures);
    take_stamps(cursor, &cursor->load->stamps);
    cursor->figures.rounds += !cursor->shared;
    cursor->reader = load_read(cursor->load);
    make_producer(cursor);
    if (cursor->uses_groups)
        gather_groups(cursor);
    FOR_SLOTS (process, cursor->round_number == 1 ? cursor->request->processes : 0) {
        const char *near_name = cursor->load->near_names[process];
        cursor->tally.counts[process] = cursor->load->counts[process];
        cursor->tally.saw_all_rows = !cursor->load->missed_rows;
        cursor->near_names[process] =
            near_name ? MemoryContextStrdup(round->lasting, near_name) : NULL;
    }
    progress_set_phase(PHASE_DETECTING);
}

static void end_round(KeyCursor *cursor)
{
    Round *round = cursor->round;
    load_close(cursor->load);
    cursor->load = NULL;
    MemoryContextReset(cursor->memory);
    round->slack = Min(round->slack, DURATION_MAX) * SLACK_GROWTH;
    if (!round->repeats) {
        round->wanted = round->deferred;
        round->is_last = round->deferred->count == 0;
    }
}

void key_cursor_open(KeyCursor *cursor)
{
    const Request *request = cursor->request;
    Wide window = moment_difference(min64(request->until, request->search.last_end),
                                    request->search.first_end);
    cursor->binding = binding_new(request->spec);
    const SlotSet wanted =
        request->signals ? request->signals : pattern_members(request->spec->pattern);
    cursor->goes_by_groups = cursor->uses_groups =
        flow_plan_uses_groups(request->spec->flow, wanted);
    FOR_SLOTS (process, wanted)
        cursor->goes_by_groups &= !spec_process(request->spec, (int)process)->keyed;
    cursor->tally.age = request->age;
    cursor->tally.stamps.has_future = cursor->shared && cursor->shared->has_future;
    if (request->keys && !cursor->binding->key)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", request->spec->name),
              .hint = "Give its processes a key, or ask for none.");
    FOR_EACH (source, cursor->binding->sources)
        if (OidIsValid(source->relation))
            cursor->sources = lappend(cursor->sources, relation_open(source->relation, NoLock));
    cursor->memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel round", ALLOCSET_DEFAULT_SIZES);
    cursor->round = NEW(Round);
    *cursor->round =
        (Round){CurrentMemoryContext,
                window < DURATION_MAX ? Max(MIN_SLACK, (Duration)window / 4) : MIN_SLACK,
                .wanted = request->keys && !cursor->goes_by_groups
                              ? keys_parse(cursor->binding->key, request->keys)
                              : NULL};
}

bool key_cursor_read_whole(KeyCursor *cursor)
{
    const Round *round = cursor->round;
    MemoryContext caller = MemoryContextSwitchTo(cursor->memory);
    ASSERT(cursor->round_number == 0);
    begin_round(cursor);
    MemoryContextSwitchTo(caller);
    return has_keys(cursor) && !round->bounds && !round->lanes;
}

LogAge key_cursor_age(KeyCursor *cursor)
{
    test_age(cursor);
    return cursor->tally.age;
}

bool key_cursor_next(KeyCursor *cursor)
{
    MemoryContext caller = MemoryContextSwitchTo(cursor->memory);
    while (!cursor->round->is_last) {
        if (!cursor->load)
            begin_round(cursor);
        if (next_key_of_round(cursor))
            break;
        end_round(cursor);
    }
    MemoryContextSwitchTo(caller);
    cursor->figures.keys += !cursor->round->is_last && has_keys(cursor);
    return !cursor->round->is_last;
}

char *key_cursor_label(const KeyCursor *cursor)
{
    if (cursor->goes_by_groups)
        return cursor->fleet->group->name ? pstrdup(cursor->fleet->group->name) : NULL;
    return has_keys(cursor) ? value_print(cursor->binding->key, cursor->reader->key) : NULL;
}

void key_cursor_close(KeyCursor *cursor)
{
    ListCell *cell;
    if (cursor->load)
        load_close(cursor->load);
    foreach (cell, cursor->sources)
        relation_close(lfirst(cell), NoLock);
    MemoryContextDelete(cursor->memory);
}
