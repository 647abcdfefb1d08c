/*
 * Slots of one process need different intervals. If they can come in any order and there are too
 * few to go round, the search would try every permutation to learn it. A matching knows at once.
 */
#include "core/detect/crowd.h"

/* A slot with as many candidates as there are slots can always be served last, so no more are
 * listed. */
typedef struct Seating {
    int size;
    int counts[MAX_SLOTS];
    const TimeInterval *candidates[MAX_SLOTS][MAX_SLOTS];
    const TimeInterval *seats[MAX_SLOTS];
} Seating;

static bool may_fill(Search *search, SlotSet filled, int slot, const TimeInterval *interval)
{
    Judge *judge = &search->detector->judge;
    FOR_SLOTS (other, filled)
        if (search->found->slots[other] == interval)
            return false;
    judge->spans[slot] = &interval->span;
    FOR_EACH (constraint, search->branch->constraints)
        if (((*constraint)->slots & ~filled) == SLOT_BIT(slot) &&
            judge_estimate(judge, *constraint) == VERDICT_NO)
            return false;
    return !(interval->flags & INTERVAL_USED);
}

static int list_candidates(Search *search, SlotSet filled, int slot, int most,
                           const TimeInterval **candidates)
{
    Candidates *queue = &search->queues[slot];
    Window window = WINDOW_ALL;
    int limit = usable_count(search, queue, slot);
    int count = 0;
    FOR_SLOTS (source, filled)
        window_narrow(&window,
                      branch_reach(search->detector->plan, search->branch, slot, (int)source),
                      search->detector->judge.spans[source]);
    for (int index = candidates_seek(queue, window.min_end, limit);
         count < most &&
         (index = candidates_next_starting_by(queue, index, window.max_start)) < limit;
         index++) {
        const TimeInterval *interval = queue->entries.items[index].interval;
        if (interval->span.start_hi >= window.min_start && may_fill(search, filled, slot, interval))
            candidates[count++] = interval;
    }
    return count;
}

/* Finds a seat for one member, moving those that have not been asked yet. */
static bool seat(Seating *seating, int member, SlotSet *asked)
{
    *asked |= SLOT_BIT(member);
    for (int i = 0; i < seating->counts[member]; i++) {
        const TimeInterval *wanted = seating->candidates[member][i];
        int holder = 0;
        while (holder < seating->size && seating->seats[holder] != wanted)
            holder++;
        if (holder == seating->size ||
            (!(*asked & SLOT_BIT(holder)) && seat(seating, holder, asked))) {
            seating->seats[member] = wanted;
            return true;
        }
    }
    return false;
}

bool crowd_can_be_seated(Search *search, const Step *step)
{
    Seating seating;
    SlotSet filled = search->branch->slots & ~step->unfilled;
    int member = 0;
    seating.size = slot_set_size(step->crowd);
    memset(seating.seats, 0, sizeof(seating.seats));
    host_check_interrupts();
    FOR_SLOTS (slot, step->crowd) {
        seating.counts[member] =
            list_candidates(search, filled, (int)slot, seating.size, seating.candidates[member]);
        if (!seat(&seating, member++, &(SlotSet){0}))
            return false;
    }
    return true;
}
