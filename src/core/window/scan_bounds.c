#include "core/window/scan_bounds.h"

static Duration route_look_back(const PatternPlan *plan, const Branch *branch, const Route *route)
{
    Duration longest = 0;
    for (int depth = 1; depth < branch->size; depth++) {
        Duration nearest = UNBOUNDED;
        for (int known = 0; known < depth; known++)
            nearest = min64(nearest, reach_back(branch_reach(plan, branch, route->steps[depth].slot,
                                                             route->steps[known].slot)));
        longest = max64(longest, nearest);
    }
    return longest;
}

Duration plan_witness_look_back(const PatternPlan *plan)
{
    Duration longest = 0;
    FOR_EACH (branch, plan->branches) {
        FOR_EACH (absence, branch->absences) {
            Duration nearest = UNBOUNDED;
            Operand source;
            FOR_EACH (row, absence->rows)
                nearest = min64(nearest, reach_back(absence_reach(absence, *row, &source)));
            longest = max64(longest, nearest);
        }
    }
    FOR_EACH (pick, plan->picks)
        longest = max64(longest, reach_back(&(*pick)->to_b));
    return longest;
}

Duration plan_look_back(const PatternPlan *plan)
{
    Duration longest = plan_witness_look_back(plan);
    FOR_EACH (branch, plan->branches)
        FOR_SLOTS (anchor, branch->slots)
            longest = max64(longest, route_look_back(plan, branch, &branch->routes[anchor]));
    return longest;
}

int plan_path_length(const PatternPlan *plan)
{
    return plan->slot_count - 1 + (plan->pattern->may_lack != 0) + (plan->picks.count > 0);
}

/* How far from an interval's bounds a row can lie and still affect it. */
static Duration influence(const Shaping *shaping)
{
    return 1 + shaping->clock_error + max64(0, shaping->merge_gap) +
           (shaping->max_silence == UNBOUNDED ? 0 : shaping->max_silence);
}

static Moment lower_cut(const ScanBounds *bounds, const Process *process, Duration slack)
{
    Duration look_back = plan_look_back(bounds->plan);
    const Shaping *shaping = &process->shaping;
    /* A key that fell silent long ago can still have an ongoing interval. */
    bool hides_keys = process->keyed && !bounds->knows_keys && bounds->last_end == MOMENT_FUTURE &&
                      shaping->max_silence == UNBOUNDED;
    if (look_back == UNBOUNDED || (shaping->readings && (bounds->is_wide || hides_keys)))
        return MOMENT_PAST;
    return moment_floor(moment_widen(bounds->first_end) -
                        (Wide)look_back * plan_path_length(bounds->plan) - influence(shaping) -
                        slack);
}

void scan_bounds_include_open(ScanBounds *bounds, Moment as_of)
{
    FOR_EACH (process, bounds->plan->pattern->processes)
        bounds->first_end =
            min64(bounds->first_end, moment_add(as_of, -max64(0, process->shaping.merge_gap)));
}

bool scan_bounds_cut(ScanBounds *bounds, Duration slack)
{
    const PatternPlan *plan = bounds->plan;
    bool cuts_any = false;
    /* Which keys exist would then depend on the rows left out. */
    if (plan_has_keyless_branch(plan))
        return false;

    for (int index = 0; index < plan->pattern->processes.count; index++) {
        const Process *process = &plan->pattern->processes.items[index];
        const Shaping *shaping = &process->shaping;
        bool is_witness = plan->witnesses & SLOT_BIT(index);
        Cut *cut = &bounds->cuts[index];
        *cut = CUT_NONE;
        cut->from = lower_cut(bounds, process, slack);
        if (!bounds->keeps_end && plan->lookahead[index] != UNBOUNDED)
            cut->to = moment_ceiling(moment_widen(bounds->last_end) + plan->lookahead[index] +
                                     influence(shaping) + (is_witness ? slack : 0));
        if (stands_alone(shaping) && !is_witness)
            cut->latest_end = bounds->last_end;
        if (stands_alone(shaping) && !is_witness && shaping->max_duration != UNBOUNDED &&
            (!bounds->maybe || (bounds->last_end != MOMENT_FUTURE && !bounds->is_wide)))
            cut->earliest_start = moment_floor(moment_widen(cut->from) - shaping->max_duration);
        cuts_any |= cut->from != MOMENT_PAST || cut->to != MOMENT_FUTURE;
    }
    return cuts_any;
}

/* One pass over a stream, for the intervals that end in `first_end` .. `last_end`. */
typedef struct Pass {
    Moment first_end;
    Moment last_end;
    Moment earliest_start; /* of those found */
    bool found;
    bool is_enough;
} Pass;

static void look_at_intervals(ScanBounds *bounds, int process, Moment last_end, Pass *pass)
{
    const Shaping *shaping = bounds->shaper.shaping;
    Moment from = bounds->cuts[process].from;
    FOR_EACH (interval, bounds->intervals) {
        if (interval->span.end_hi < pass->first_end || interval->span.end_hi > last_end)
            continue;
        pass->found = true;
        pass->earliest_start = min64(pass->earliest_start, interval->span.start_lo);
        if (!stands_alone(shaping) && from != MOMENT_PAST &&
            moment_difference(interval->span.start_lo, from) + shaping->clock_error <=
                max64(0, shaping->merge_gap))
            pass->is_enough = false;
    }
    bounds->intervals.count = 0;
}

/*
 * Shapes the stream so that each true interval lies within one of the result, whatever came before
 * the cut: no limit drops one, and the predicate is taken to have held just before.
 */
static void pass_over(ScanBounds *bounds, RowReader *reader, int process, IdOrder ids, Pass *pass)
{
    const Cut *cut = &bounds->cuts[process];
    Shaper *shaper = &bounds->shaper;
    Shaping shaping = bounds->plan->pattern->processes.items[process].shaping;
    Moment last_end = pass->last_end;
    if (!stands_alone(&shaping)) {
        shaping.min_count = 1;
        shaping.min_duration = 0;
        shaping.max_duration = UNBOUNDED;
    }
    if (cut->from != MOMENT_PAST &&
        moment_difference(pass->first_end, cut->from) < influence(&shaping))
        pass->is_enough = false;

    shaper_start(shaper, &shaping, ids, &bounds->intervals);
    if (shaping.readings && cut->from != MOMENT_PAST)
        shaper_push(shaper, &(Row){span_exact(cut->from - 1, cut->from - 1), NO_ID, 0, ROW_HOLDS});
    reader->rewind(reader, process);
    for (RowBlock block = {0}; !block.is_last;) {
        host_check_interrupts();
        block = reader->read(reader, process);
        for (int i = 0; i < block.count && shaping.has_releases; i++) {
            /* A reading that both holds and releases flips the state, which isn't known here. */
            Row row = row_unpack(&reader->format, true,
                                 block.words + (ptrdiff_t)i * reader->format.width);
            row.flags = row.flags & ROW_HOLDS ? ROW_HOLDS : row.flags;
            shaper_push(shaper, &row);
            last_end = MOMENT_FUTURE;
        }
        if (!shaping.has_releases)
            shaper_push_block(shaper, &reader->format, &block);
        look_at_intervals(bounds, process, last_end, pass);
        /* Once there is an interval, only those that start earlier can add to what is known. */
        if (!block.is_last && pass->found &&
            shaper_frontier(shaper, block.words[0]) >
                moment_add(pass->first_end, influence(&shaping)))
            return;
    }
    shaper_finish(shaper);
    look_at_intervals(bounds, process, last_end, pass);
}

/* Whether every interval that starts in time to be a witness has ended by the cut. */
static bool witnesses_end(ScanBounds *bounds, RowReader *reader, int process, IdOrder ids)
{
    const Shaping *shaping = &bounds->plan->pattern->processes.items[process].shaping;
    Shaper *shaper = &bounds->shaper;
    Moment to = bounds->cuts[process].to;
    if (to == MOMENT_FUTURE || stands_alone(shaping))
        return true;
    shaper_start(shaper, shaping, ids, &bounds->intervals);
    reader->rewind(reader, process);
    for (RowBlock block = {0}; !block.is_last; bounds->intervals.count = 0) {
        host_check_interrupts();
        block = reader->read(reader, process);
        shaper_push_block(shaper, &reader->format, &block);
    }
    shaper_settle(shaper, to);
    bounds->intervals.count = 0;
    return shaper_frontier(shaper, to) >
           moment_add(bounds->last_end, bounds->plan->lookahead[process]);
}

bool scan_bounds_is_enough(ScanBounds *bounds, RowReader *reader, const IdOrder *ids)
{
    const PatternPlan *plan = bounds->plan;
    const int count = plan->pattern->processes.count;
    Duration look_back = plan_look_back(plan);
    Pass pass = {bounds->first_end, bounds->last_end, bounds->first_end, false, true};

    for (int process = 0; process < count; process++)
        if (!plan->pattern->processes.items[process].absent)
            pass_over(bounds, reader, process, ids[process], &pass);
    if (!pass.found)
        return pass.is_enough;
    FOR_SLOTS (process, plan->witnesses)
        pass.is_enough =
            pass.is_enough && witnesses_end(bounds, reader, (int)process, ids[process]);

    pass.last_end = MOMENT_FUTURE;
    for (int step = 0; step < plan_path_length(plan) && pass.is_enough && look_back != UNBOUNDED;
         step++) {
        Moment first_end = moment_add(pass.earliest_start, -look_back);
        if (step > 0 && first_end == pass.first_end)
            break;
        pass.first_end = first_end;
        for (int process = 0; process < count; process++)
            pass_over(bounds, reader, process, ids[process], &pass);
    }
    return pass.is_enough;
}
