#include "core/detect/search.h"

#include "core/detect/descent.h"
#include "core/detect/sweep.h"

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

/* Whether the mode returns the next solution in order. */
static bool take(Search *search, const Found *found)
{
    Detector *detector = search->detector;
    DetectionMode mode = detector->options.mode;
    if (mode != MODE_ALL) {
        uint32_t flags = found_flags(detector, found, 0);
        if (flags & INTERVAL_USED)
            return false;
        if (search->is_unsettled || (found->outcome & OUTCOME_PENDING) ||
            (flags & INTERVAL_RESERVED)) {
            note_pending(search);
            found_flags(detector, found, INTERVAL_RESERVED);
            search->stopped = mode == MODE_FIRST || search->is_unsettled;
            return false;
        }
    }

    memcpy(search->solution.slots, found->slots, search->ranking.found_size - sizeof(Found));
    search->solution.verdict = found->outcome ? VERDICT_MAYBE : VERDICT_YES;
    search->returned = found;
    return true;
}

/* Only now, since the caller could have declined it. */
static void count_returned(Search *search)
{
    Detector *detector = search->detector;
    if (detector->options.mode != MODE_ALL)
        found_flags(detector, search->returned, INTERVAL_USED);
    if (--detector->solutions_left == 0 || detector->options.mode == MODE_FIRST)
        search->stopped = detector->is_finished = true;
    search->returned = NULL;
}

static inline bool has_current_end(const Search *search, const Start *start, const Entry *anchor)
{
    return anchor < start->anchors.end && !ends_before(search->current, anchor);
}

/* No start before `first` has the current end. */
static void rank_current_end(Search *search)
{
    const Start *end = search->starts.items + search->starts.count;
    for (const Start *start = search->first; start < end; start++)
        for (const Entry *entry = start->anchors.next; has_current_end(search, start, entry);
             entry++)
            search_from(search, start, entry->interval);
    ranking_sort(&search->ranking);
    search->taken = 0;
    host_check_interrupts();
}

static void leave_current_end(Search *search)
{
    for (Start *start = search->first; start < search->starts.items + search->starts.count; start++)
        while (has_current_end(search, start, start->anchors.next))
            start->anchors.next++;
    search->first = NULL;
}

static void list_starts(Search *search)
{
    const Detector *detector = search->detector;
    search->starts.count = 0;
    FOR_EACH (branch, detector->plan->branches) {
        Candidates *queues = detector_queues(detector, branch);
        bool is_exact = true;
        bool has_all = true;
        FOR_SLOTS (slot, branch->slots) {
            Candidates *queue = &queues[slot];
            is_exact &= queue->is_exact;
            has_all &= queue->entries.count > 0;
            queue->below = candidates_first_ending_from(queue, detector->next_end);
            if (detector->options.mode == MODE_EACH)
                candidates_allow_removal(queue);
        }
        if (!has_all)
            continue;
        const bool sweeps = !detector->options.counts_rejections && sweep_applies(detector, branch);
        if (sweeps)
            sweep_anchors(detector, branch);
        FOR_SLOTS (slot, is_exact ? branch->can_end_last : branch->slots) {
            const Entry *swept = queues[slot].sifted.items;
            PUSH(search->starts) =
                (Start){branch, queues, (int)slot,
                        sweeps ? (Anchors){swept, swept + queues[slot].sifted.count}
                               : anchors_of_slot(detector, branch, (int)slot)};
        }
    }
}

void search_begin(Search *search, Moment through)
{
    const Detector *detector = search->detector;
    search->through = through;
    search->expects_more = search->stopped = false;
    FOR_SLOTS (process, detector->plan->processes)
        search->expects_more |= detector->lanes[process].supply != SUPPLY_ENDED;
    search->first_pending = detector->first_unsettled;
    search->first = NULL;
    search->returned = NULL;
    search->taken = search->ranking.count = 0;
    list_starts(search);
}

/* False if there is none to search. */
static bool enter_next_end(Search *search)
{
    const Detector *detector = search->detector;
    const DetectorOptions *options = &detector->options;
    FOR_EACH (start, search->starts) {
        const Entry *entry = start->anchors.next;
        if (entry < start->anchors.end && (!search->first || ends_before(entry, search->current))) {
            search->first = start;
            search->current = entry;
        }
    }
    if (!search->first || search->current->end > search->through)
        return false;
    ASSERT(search->current->end >= detector->next_end);
    search->is_unsettled =
        search->expects_more && search->current->end >= detector->first_unsettled;
    /* Past this point `first` and `each` return nothing; a batch looks on for its NOTICE. */
    search->stopped = search->is_unsettled && options->mode != MODE_ALL &&
                      (options->revisits || detector->stats.left_undecided);
    ranking_begin(&search->ranking, options->mode == MODE_ALL
                                        ? (int)min64(search->max_capacity, detector->solutions_left)
                                        : 1);
    return !search->stopped;
}

const Solution *search_next(Search *search)
{
    Ranking *ranking = &search->ranking;
    if (search->returned)
        count_returned(search);
    while (!search->stopped) {
        if (search->taken < ranking->count) {
            if (take(search, ranking_item(ranking, search->taken++)))
                return &search->solution;
            continue;
        }
        if (search->first &&
            !(ranking->has_ceiling &&
              ranking_continue(ranking,
                               (int)min64(search->max_capacity, (int64_t)2 * ranking->capacity))))
            leave_current_end(search);
        if (!search->first && !enter_next_end(search))
            break;
        rank_current_end(search);
    }
    search->detector->is_finished |= search->stopped && !search->detector->options.revisits;
    return NULL;
}
