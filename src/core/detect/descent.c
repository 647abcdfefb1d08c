/*
 * A failed level returns its blame: the earlier slots whose intervals made it fail. With the same
 * intervals in those, it would fail again, whatever the other slots hold. So a level that is not to
 * blame skips its other candidates, and an interval that fails with only the anchor beside it in
 * the blame is a dead end for this anchor. Finding a solution blames every slot, so nothing is
 * skipped.
 */
#include "core/detect/descent.h"

#include "core/detect/absence.h"
#include "core/detect/crowd.h"
#include "core/detect/pick.h"
#include "core/detect/prune.h"

#define EVERY_SLOT (~(SlotSet)0)
#define INTERRUPT_INTERVAL 4096

/* Without `maybe`, doubt ends a candidate, unless it could be the first one worth a NOTICE. */
static inline bool is_worth_pursuing(const Detector *detector, Outcome outcome)
{
    if (!(outcome & (OUTCOME_NO | OUTCOME_DOUBT)))
        return true;
    if (outcome & OUTCOME_NO)
        return false;
    return detector->options.maybe || ((outcome & OUTCOME_ONGOING) && !detector->options.revisits &&
                                       !detector->stats.left_undecided);
}

/* Returns the slots to blame, or 0 if the interval can stay. */
static inline SlotSet check_step(Search *search, const Step *step, TimeInterval *interval,
                                 Outcome *outcome)
{
    Detector *detector = search->detector;
    FOR_SLOTS (twin, step->twins)
        if (search->found->slots[twin] == interval)
            return SLOT_BIT(twin);
    detector->judge.spans[step->slot] = &interval->span;
    search->found->slots[step->slot] = interval;

    Outcome part = interval_outcome(interval);
    if (!is_worth_pursuing(detector, part))
        return SLOT_BIT(step->slot);
    *outcome |= part;
    for (int i = 0; i < step->checks.count; i++) {
        const SlotConstraint *constraint = step->checks.items[i];
        part = constraint_outcome(detector, constraint);
        if (!is_worth_pursuing(detector, part)) {
            detector->stats.rejected[constraint->origin]++;
            return constraint->slots;
        }
        *outcome |= part;
    }
    for (int i = 0; i < step->absences.count; i++) {
        const Absence *absence = step->absences.items[i];
        part = absence_outcome(detector, absence);
        if (!is_worth_pursuing(detector, part)) {
            FOR_EACH (row, absence->rows)
                detector->stats.rejected[(*row)->origin]++;
            return absence->slots | SLOT_BIT(step->slot);
        }
        *outcome |= part;
    }
    return 0;
}

/*
 * Returns the slots to blame if all that follows lies outside this pass. Sets `exhausted` if the
 * same is true of the slot's later candidates.
 */
static SlotSet check_rank(const Search *search, const Step *step, bool *exhausted)
{
    const Ranking *ranking = &search->ranking;
    const Found *found = search->found;
    int slot;
    if (ranking->has_ceiling) {
        if (found->slots[step->slot]->span.end_lo > ranking->ceiling->end_lo)
            return SLOT_BIT(step->slot);
        if (found->slots[search->anchor]->span.end_lo >= ranking->ceiling->end_lo &&
            ranking_compare_slots(ranking, found, ranking->ceiling, step->prefix, &slot) > 0) {
            *exhausted = slot <= step->slot;
            return first_slots(slot + 1);
        }
    }
    if (ranking->has_floor && ranking->floor->end_lo == search->current->end &&
        ranking_compare_slots(ranking, found, ranking->floor, step->prefix, &slot) < 0)
        return first_slots(slot + 1);
    return 0;
}

static void conclude(Search *search, Outcome outcome)
{
    Detector *detector = search->detector;
    const DetectorOptions *options = &detector->options;
    const Constraints *constraints = &search->branch->constraints;
    if ((outcome & OUTCOME_UNPROVEN) &&
        !judge_is_possible(&detector->judge, constraints->items, constraints->count))
        return;
    if ((outcome & OUTCOME_DOUBT) && !options->maybe) {
        detector->stats.left_undecided = true;
        return;
    }
    if ((outcome & OUTCOME_PENDING) && !options->maybe && options->mode == MODE_ALL) {
        note_pending(search);
        return;
    }
    Found *found = search->found;
    found->outcome = outcome;
    found->end_lo = MOMENT_PAST;
    FOR_SLOTS (slot, search->branch->slots)
        found->end_lo = max64(found->end_lo, found->slots[slot]->span.end_lo);
    ranking_offer(&search->ranking, found);
}

static void check_effort(const Detector *detector)
{
    host_check_interrupts();
    if (detector->stats.candidates > detector->max_candidates)
        RAISE(FAULT_LIMIT, "the search tries more combinations than one commit may",
              .hint = "Bound the pattern more tightly, or queue the monitor.");
}

static SlotSet descend(Search *search, const Step *step, Outcome outcome)
{
    Detector *detector = search->detector;
    const Branch *branch = search->branch;
    if (step == search->route->steps + branch->size) {
        conclude(search, outcome);
        return EVERY_SLOT;
    }

    if (step->crowd && !crowd_can_be_seated(search, step))
        return branch->slots & ~step->unfilled;

    const int slot = step->slot;
    const bool can_remove = detector->options.mode == MODE_EACH;
    Candidates *queue = &search->queues[slot];
    Window window = WINDOW_ALL;
    FOR_SLOTS (source, step->sources)
        window_narrow(&window, branch_reach(detector->plan, branch, slot, (int)source),
                      detector->judge.spans[source]);
    if (detector->plan->picks.count > 0)
        picks_narrow(detector, step, &window);
    int limit = search->route->is_tight ? usable_count(search, queue, slot) : search->limits[slot];
    SlotSet blame = step->sources;
    bool exhausted = false;

    for (int index = candidates_seek(queue, window.min_end, limit); index < limit && !exhausted;
         index++) {
        if (can_remove)
            index = candidates_skip_removed(queue, index, 1);
        index = candidates_next_starting_by(queue, index, window.max_start);
        if (index >= limit)
            break;
        if (++detector->stats.candidates % INTERRUPT_INTERVAL == 0)
            check_effort(detector);
        Entry *entry = &queue->entries.items[index];
        TimeInterval *interval = entry->interval;
        if (entry->dead_end == search->epoch || interval->span.start_hi < window.min_start ||
            (interval->flags & INTERVAL_USED))
            continue;

        Outcome so_far = outcome;
        SlotSet fault = check_step(search, step, interval, &so_far);
        if (!fault && (search->ranking.has_ceiling | search->ranking.has_floor))
            fault = check_rank(search, step, &exhausted);
        if (!fault) {
            fault = descend(search, step + 1, so_far);
            if (!(fault & SLOT_BIT(slot)))
                return fault;
            if ((fault & ~SLOT_BIT(search->anchor)) == SLOT_BIT(slot)) {
                entry->dead_end = search->epoch;
                /* Its partners may all be used, and then every later search would try it too. */
                if (can_remove && !search->route->is_tight &&
                    !prune_has_partners(detector, branch, slot, interval))
                    candidates_remove(queue, index);
            }
        }
        blame |= fault;
    }
    return blame & ~SLOT_BIT(slot);
}

/*
 * A loose route fills some slots before those that connect them to the anchor. So first walk
 * outwards, and find the last entry of each queue that the last ones before it allow.
 */
static bool limit_loose_route(Search *search, const TimeInterval *anchor)
{
    const Branch *branch = search->branch;
    Span latest[MAX_SLOTS];
    SlotSet known = SLOT_BIT(search->anchor);
    latest[search->anchor] = anchor->span;

    for (int i = 1; i < branch->size; i++) {
        int slot = search->route->outwards[i];
        Candidates *queue = &search->queues[slot];
        Window window = WINDOW_ALL;
        FOR_SLOTS (source, known & (branch->neighbours[slot] | SLOT_BIT(search->anchor)))
            window_narrow(&window, branch_reach(search->detector->plan, branch, slot, (int)source),
                          &latest[source]);

        int last = usable_count(search, queue, slot) - 1;
        if (last >= 0 && candidates_floor(queue, last) > window.max_start)
            last = candidates_limit_starting_by(queue, window.max_start) - 1;
        last = candidates_skip_removed(queue, last, -1);
        if (last < 0)
            return false;
        const Entry *entry = &queue->entries.items[last];
        Moment start = queue->is_exact && !queue->is_nested ? entry->start
                                                            : min64(entry->end, window.max_start);
        latest[slot] = (Span){MOMENT_PAST, start, MOMENT_PAST, entry->end};
        search->limits[slot] = last + 1;
        known |= SLOT_BIT(slot);
    }
    return true;
}

void search_from(Search *search, const Start *start, TimeInterval *anchor)
{
    if (anchor->flags & INTERVAL_USED)
        return;
    if (search->branch != start->branch)
        memset(search->found->slots, 0, search->ranking.found_size - sizeof(Found));
    search->branch = start->branch;
    search->queues = start->queues;
    search->anchor = start->slot;
    search->route = &start->branch->routes[start->slot];
    if (++search->epoch == 0) {
        for (int i = 0;
             i < search->detector->plan->branches.count * search->detector->plan->slot_count; i++)
            FOR_EACH (entry, search->detector->queues[i].entries)
                entry->dead_end = 0;
        search->epoch = 1;
    }

    Outcome outcome = 0;
    if (!check_step(search, search->route->steps, anchor, &outcome) &&
        (search->route->is_tight || limit_loose_route(search, anchor)))
        descend(search, search->route->steps + 1, outcome);
}
