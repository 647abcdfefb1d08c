/*
 * The second stage. It takes the ends in order. Each interval with the current end anchors a
 * depth-first search for the solutions that it completes.
 *
 * A failed level returns the slots that are to blame. That lets the search jump back over
 * slots that are not, and remember an interval as a dead end if nothing else is.
 */
#include "detect/ranking.h"

#define EVERY_SLOT (~(SlotSet)0)
#define INTERRUPT_INTERVAL 4096

typedef struct Start {
    const Branch *branch;
    Queue *queues;
    int slot;
    Anchors anchors;
} Start;

struct Search {
    Detector *detector;
    Ranking ranking;
    int max_capacity;
    VECTOR(Start) starts;

    const Entry *current; /* has the end being searched */
    bool is_unsettled;    /* more solutions may come to end there */
    Moment first_pending;
    bool stopped;

    const Branch *branch;
    Queue *queues;
    const Route *route;
    int anchor;
    uint32_t epoch;
    int limits[MAX_SLOTS]; /* on a loose route: no entry from here on can be used */
    Found *found;
};

Search *search_new(Detector *detector)
{
    Search *search = NEW(Search);
    search->detector = detector;
    ranking_init(&search->ranking, detector);
    search->found = host_alloc(search->ranking.found_size);
    search->max_capacity = (int)max64(2, min64((int64_t)detector->options.memory, INT_MAX / 8) /
                                             (2 * (int64_t)search->ranking.found_size));
    return search;
}

static inline bool ends_before(const Entry *a, const Entry *b)
{
    return a->end < b->end || (a->end == b->end && a->is_instant < b->is_instant);
}

/* The anchor is the first slot that has the current end, so earlier slots must end before it. */
static inline int usable_count(const Search *search, Queue *queue, int slot)
{
    const Entry *entries = queue->entries.items;
    int count = queue->entries.count;
    int limit = queue_advance(queue, search->current->end, queue->below);
    while (limit < count && ends_before(&entries[limit], search->current))
        limit++;
    queue->below = limit;
    while (limit < count && !ends_before(search->current, &entries[limit]) && slot > search->anchor)
        limit++;
    return limit;
}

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
            return EVERY_SLOT >> (MAX_SLOTS - 1 - slot);
        }
    }
    if (ranking->has_floor && ranking->floor->end_lo == search->current->end &&
        ranking_compare_slots(ranking, found, ranking->floor, step->prefix, &slot) < 0)
        return EVERY_SLOT >> (MAX_SLOTS - 1 - slot);
    return 0;
}

static void note_pending(Search *search)
{
    search->first_pending = min64(search->first_pending, search->current->end);
    search->detector->stats.left_undecided = true;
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

static SlotSet descend(Search *search, const Step *step, Outcome outcome)
{
    Detector *detector = search->detector;
    const Branch *branch = search->branch;
    if (step == search->route->steps + branch->size) {
        conclude(search, outcome);
        return EVERY_SLOT;
    }

    const int slot = step->slot;
    const bool can_remove = detector->options.mode == MODE_EACH;
    Queue *queue = &search->queues[slot];
    Window window = WINDOW_ALL;
    FOR_SLOTS (source, step->sources)
        window_narrow(&window, branch_reach(detector->plan, branch, slot, (int)source),
                      detector->judge.spans[source]);
    if (detector->plan->picks.count > 0)
        picks_narrow(detector, step, &window);
    int limit = search->route->is_tight ? usable_count(search, queue, slot) : search->limits[slot];
    SlotSet blame = step->sources;
    bool exhausted = false;

    for (int index = queue_seek(queue, window.min_end, limit); index < limit && !exhausted;
         index++) {
        if (can_remove)
            index = queue_skip_removed(queue, index, 1);
        index = queue_next_starting_by(queue, index, window.max_start);
        if (index >= limit)
            break;
        if (++detector->stats.candidates % INTERRUPT_INTERVAL == 0)
            host_check_interrupts();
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
                    queue_remove(queue, index);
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
        Queue *queue = &search->queues[slot];
        Window window = WINDOW_ALL;
        FOR_SLOTS (source, known & (branch->neighbours[slot] | SLOT_BIT(search->anchor)))
            window_narrow(&window, branch_reach(search->detector->plan, branch, slot, (int)source),
                          &latest[source]);

        int last = usable_count(search, queue, slot) - 1;
        if (last >= 0 && queue_floor(queue, last) > window.max_start)
            last = queue_limit_starting_by(queue, window.max_start) - 1;
        last = queue_skip_removed(queue, last, -1);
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

static void search_from(Search *search, const Start *start, TimeInterval *anchor)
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

static uint32_t found_flags(const Detector *detector, const Found *found, uint32_t added)
{
    uint32_t flags = 0;
    for (int slot = 0; slot < detector->plan->slot_count; slot++) {
        if (found->slots[slot]) {
            flags |= found->slots[slot]->flags;
            found->slots[slot]->flags |= added;
        }
    }
    return flags;
}

/* Applies the mode to the next solution in order. */
static void take(Search *search, const Found *found)
{
    Detector *detector = search->detector;
    DetectionMode mode = detector->options.mode;
    if (mode != MODE_ALL) {
        uint32_t flags = found_flags(detector, found, 0);
        if (flags & INTERVAL_USED)
            return;
        if (search->is_unsettled || (found->outcome & OUTCOME_PENDING) ||
            (flags & INTERVAL_RESERVED)) {
            note_pending(search);
            found_flags(detector, found, INTERVAL_RESERVED);
            search->stopped = mode == MODE_FIRST || search->is_unsettled;
            return;
        }
        found_flags(detector, found, INTERVAL_USED);
    }

    Solution solution;
    memcpy(solution.slots, found->slots, search->ranking.found_size - sizeof(Found));
    solution.verdict = found->outcome ? VERDICT_MAYBE : VERDICT_YES;
    detector->options.report(detector->options.context, &solution);
    if (--detector->solutions_left == 0 || mode == MODE_FIRST)
        search->stopped = detector->is_finished = true;
}

static inline bool has_current_end(const Search *search, const Start *start, const Entry *anchor)
{
    return anchor < start->anchors.end && !ends_before(search->current, anchor);
}

/* No start before `first` has the current end. */
static void search_current_end(Search *search, Start *first)
{
    const Detector *detector = search->detector;
    const Start *end = search->starts.items + search->starts.count;
    Ranking *ranking = &search->ranking;
    int capacity = detector->options.mode == MODE_ALL
                       ? (int)min64(search->max_capacity, detector->solutions_left)
                       : 1;

    ranking_begin(ranking, capacity);
    do {
        for (const Start *start = first; start < end; start++)
            for (const Entry *entry = start->anchors.next; has_current_end(search, start, entry);
                 entry++)
                search_from(search, start, entry->interval);
        ranking_sort(ranking);
        for (int i = 0; i < ranking->count && !search->stopped; i++)
            take(search, ranking_item(ranking, i));
        capacity = (int)min64(search->max_capacity, (int64_t)2 * capacity);
        host_check_interrupts();
    } while (!search->stopped && ranking->has_ceiling && ranking_continue(ranking, capacity));

    for (Start *start = first; start < end; start++)
        while (has_current_end(search, start, start->anchors.next))
            start->anchors.next++;
}

static void list_starts(Search *search)
{
    const Detector *detector = search->detector;
    search->starts.count = 0;
    FOR_EACH (branch, detector->plan->branches) {
        Queue *queues = detector_queues(detector, branch);
        bool is_exact = true;
        bool has_all = true;
        FOR_SLOTS (slot, branch->slots) {
            Queue *queue = &queues[slot];
            is_exact &= queue->is_exact;
            has_all &= queue->entries.count > 0;
            queue->below = queue_first_ending_from(queue, detector->next_end);
            if (detector->options.mode == MODE_EACH)
                queue_allow_removal(queue);
        }
        FOR_SLOTS (slot, !has_all ? 0 : is_exact ? branch->can_end_last : branch->slots)
            PUSH(search->starts) =
                (Start){branch, queues, (int)slot, anchors_of_slot(detector, branch, (int)slot)};
    }
}

Moment search_ends(Detector *detector, Moment through, Moment unsettled)
{
    Search *search = detector->search;
    const DetectorOptions *options = &detector->options;
    bool expects_more = false;
    for (int process = 0; process < detector->plan->pattern->processes.count; process++)
        expects_more |= detector->lanes[process].supply != SUPPLY_ENDED;
    search->first_pending = unsettled;
    search->stopped = false;
    list_starts(search);

    while (!search->stopped) {
        Start *first = NULL;
        search->current = NULL;
        FOR_EACH (start, search->starts) {
            const Entry *entry = start->anchors.next;
            if (entry < start->anchors.end && (!first || ends_before(entry, search->current))) {
                first = start;
                search->current = entry;
            }
        }
        if (!first || search->current->end > through)
            break;
        search->is_unsettled = expects_more && search->current->end >= unsettled;
        /* Past this point `first` and `each` return nothing; a batch looks on for its NOTICE. */
        if (search->is_unsettled && options->mode != MODE_ALL &&
            (options->revisits || detector->stats.left_undecided))
            search->stopped = true;
        else
            search_current_end(search, first);
    }
    detector->is_finished |= search->stopped && !options->revisits;
    return search->first_pending;
}
