/* Takes the ends in order, searches from each interval that has the current one, and applies the
 * mode. */
#include "core/detect/search.h"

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
    }

    Solution solution;
    memcpy(solution.slots, found->slots, search->ranking.found_size - sizeof(Found));
    solution.verdict = found->outcome ? VERDICT_MAYBE : VERDICT_YES;
    detector->was_declined = false;
    detector->options.report(detector->options.context, &solution);
    if (mode == MODE_FIRST && detector->was_declined)
        return;
    if (mode != MODE_ALL)
        found_flags(detector, found, INTERVAL_USED);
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
