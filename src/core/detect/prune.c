#include "core/detect/prune.h"

/* An interval that has tried this many partners is left for the search to decide. */
#define MAX_TRIES 32
/* With fewer intervals kept than this, a tight pattern is searched sooner than it is swept. */
#define SMALL_WINDOW 1024
#define MAX_SWEEPS 8

static int link_origin(const Link *link)
{
    return link->constraints.count > 0 ? link->constraints.items[0]->origin : ORIGIN_EXPRESSION;
}

/* The table speaks for intervals still to come only if they start after the head has ended. */
static bool head_rules_out(const Detector *detector, const Candidates *queue, int slot,
                           const Entry *head, Allen actual, Allen wanted)
{
    const Lane *lane = detector_lane(detector, slot);
    return (lane->supply != SUPPLY_FLOWING || lane->horizon > head->end) &&
           prohibits(actual, wanted, queue->succession);
}

/*
 * Kshemkalyani's algorithm. A head that changed is compared with the heads that have been
 * compared already, so each pair of heads meets once. Returns whether all heads then agree.
 */
static bool prune_heads(Detector *detector, const Branch *branch, Candidates *queues)
{
    int heads[MAX_SLOTS];
    SlotSet disagrees[MAX_SLOTS];
    SlotSet changed = 0;
    SlotSet compared = 0;
    FOR_SLOTS (slot, branch->slots) {
        heads[slot] = 0;
        if (queues[slot].is_exact && queues[slot].entries.count > 0)
            changed |= SLOT_BIT(slot);
    }

    while (changed) {
        int slot = __builtin_ctzll(changed);
        const Entry *head = &queues[slot].entries.items[heads[slot]];
        SlotSet dropped = 0;
        disagrees[slot] = 0;
        FOR_SLOTS (other, compared & branch->neighbours[slot]) {
            const Entry *other_head = &queues[other].entries.items[heads[other]];
            Allen actual =
                allen_relate_exact(head->start, head->end, other_head->start, other_head->end);
            Allen wanted = branch->implied[slot * detector->plan->slot_count + other];
            detector->stats.head_comparisons++;
            disagrees[other] &= ~SLOT_BIT(slot);
            if (actual & wanted)
                continue;
            disagrees[slot] |= SLOT_BIT(other);
            if (head_rules_out(detector, &queues[other], (int)other, other_head, actual, wanted))
                dropped |= SLOT_BIT(slot);
            if (head_rules_out(detector, &queues[slot], slot, head, allen_converse(actual),
                               allen_converse(wanted)))
                dropped |= SLOT_BIT(other);
        }
        changed &= ~SLOT_BIT(slot);
        compared = (compared | SLOT_BIT(slot)) & ~dropped;
        FOR_SLOTS (emptied, dropped)
            if (++heads[emptied] < queues[emptied].entries.count)
                changed |= SLOT_BIT(emptied);
        host_check_interrupts();
    }

    bool agree = compared == branch->slots;
    FOR_SLOTS (slot, branch->slots) {
        agree = agree && !disagrees[slot];
        candidates_drop_front(&queues[slot], heads[slot]);
    }
    return agree;
}

/* The first of a link's constraints that certainly fails, or NULL. */
static const SlotConstraint *link_objection(const Detector *detector, const Link *link)
{
    FOR_EACH (constraint, link->constraints)
        if (judge_estimate(&detector->judge, *constraint) == VERDICT_NO)
            return *constraint;
    return NULL;
}

/* `cursor` remembers where the last interval's partners began. `blame` is set on failure. */
static bool has_partner(Detector *detector, const Branch *branch, const Link *link, int slot,
                        const TimeInterval *interval, int *cursor, int *blame)
{
    int other = link->a + link->b - slot;
    Candidates *partners = &detector_queues(detector, branch)[other];
    const Lane *lane = detector_lane(detector, other);
    const Entry *entries = partners->entries.items;
    int count = partners->entries.count;
    Window window = window_from(branch_reach(detector->plan, branch, other, slot), &interval->span);
    if (lane->supply == SUPPLY_FLOWING && lane->horizon <= window.max_start)
        return true;

    for (int steps = 0; *cursor < count && entries[*cursor].end < window.min_end; steps++)
        *cursor = steps < MAX_TRIES ? *cursor + 1 : count;
    *cursor = candidates_seek(partners, window.min_end, *cursor);
    detector->judge.spans[slot] = &interval->span;
    *blame = link_origin(link);

    for (int index = *cursor, tries = 0; tries < MAX_TRIES; index++, tries++) {
        if (partners->skips.count > 0)
            index = candidates_skip_removed(partners, index, 1);
        index = candidates_next_starting_by(partners, index, window.max_start);
        if (index >= count)
            return false;
        detector->judge.spans[other] = &entries[index].interval->span;
        const SlotConstraint *objection = link_objection(detector, link);
        if (!objection)
            return true;
        *blame = objection->origin;
    }
    return true;
}

bool prune_has_partners(Detector *detector, const Branch *branch, int slot,
                        const TimeInterval *interval)
{
    Judge saved = detector->judge;
    bool supported = true;
    FOR_EACH (link, branch->links) {
        if (supported && (link->a == slot || link->b == slot)) {
            int cursor = detector_queues(detector, branch)[link->a + link->b - slot].entries.count;
            int blame;
            supported = has_partner(detector, branch, link, slot, interval, &cursor, &blame);
        }
    }
    detector->judge = saved;
    return supported;
}

/* The same rule for every entry, not just the head. Returns how many it dropped. */
static int sweep(Detector *detector, const Branch *branch, const Link *link, int slot)
{
    Candidates *queue = &detector_queues(detector, branch)[slot];
    int kept = 0;
    int cursor = 0;
    FOR_EACH (entry, queue->entries) {
        int blame;
        if (has_partner(detector, branch, link, slot, entry->interval, &cursor, &blame))
            queue->entries.items[kept++] = *entry;
        else
            detector->stats.rejected[blame]++;
    }
    int dropped = queue->entries.count - kept;
    queue->entries.count = kept;
    candidates_reindex(queue);
    host_check_interrupts();
    return dropped;
}

void prune_branch(Detector *detector, const Branch *branch)
{
    const DetectorOptions *options = &detector->options;
    Candidates *queues = detector_queues(detector, branch);
    if (!options->counts_rejections) {
        bool heads_agree = prune_heads(detector, branch, queues);
        if (!options->revisits && detector->kept_count < SMALL_WINDOW &&
            (branch->is_tight || (heads_agree && options->mode == MODE_FIRST)))
            return;
    }

    /* One pass up the links and one down carries a loss along a whole chain. */
    for (int round = 0; round < MAX_SWEEPS; round++) {
        int64_t dropped = 0;
        int64_t left = 0;
        FOR_EACH (link, branch->links)
            dropped += sweep(detector, branch, link, link->b);
        for (int i = branch->links.count - 1; i >= 0; i--)
            dropped += sweep(detector, branch, &branch->links.items[i], branch->links.items[i].a);
        FOR_SLOTS (slot, branch->slots)
            left += queues[slot].entries.count;
        if (dropped <= left / 2 || branch->links.count == 1)
            break;
    }
}
