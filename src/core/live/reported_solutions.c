#include "core/live/reported_solutions.h"

/* Part of the stored format: with another function, every open solution would be written again. */
static uint64_t mix(uint64_t hash, Moment value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

LedgerEntry reported_describe(const ReportedSolutions *reported, const Solution *solution)
{
    LedgerEntry entry = {.end = MOMENT_PAST, .was_found = true};
    for (int slot = 0; slot < reported->slot_count; slot++) {
        const TimeInterval *interval = solution->slots[slot];
        if (!interval)
            continue;
        Span span = interval_as_container(interval);
        entry.end = max64(entry.end, interval_value(interval).end_hi);
        entry.known = mix(mix(mix(mix(entry.known, span.start_lo), span.start_hi),
                              interval->flags & INTERVAL_OPEN ? 0 : span.end_lo),
                          span.end_hi);
        if (interval->flags & INTERVAL_PROVISIONAL)
            entry.known = mix(entry.known, INTERVAL_PROVISIONAL);
        entry.bounds = mix(entry.bounds ^ entry.known, span.end_lo);
    }
    return entry;
}

bool reported_is_provisional(const ReportedSolutions *reported, const Solution *solution)
{
    FOR_SLOTS (slot, reported->flowing)
        if (solution->slots[slot] && (solution->slots[slot]->flags & INTERVAL_PROVISIONAL))
            return true;
    return false;
}

/* A formula's intervals have no row, and the pieces of a split one share theirs. */
static uint64_t serial_in(const ReportedSolutions *reported, const Solution *solution, int slot)
{
    const TimeInterval *interval = solution->slots[slot];
    return !interval ? 0
           : reported->flowing & SLOT_BIT(slot)
               ? mix(mix(1, interval->serial), interval->span.start_lo)
               : (uint64_t)interval->serial + 1;
}

static int compare_serials(const ReportedSolutions *reported, const uint64_t *serials,
                           const LedgerEntry *entry)
{
    return memcmp(serials, reported->serials.items + entry->serials,
                  sizeof(uint64_t) * reported->slot_count);
}

static int compare_entries(const void *a, const void *b, void *context)
{
    const ReportedSolutions *reported = context;
    return compare_serials(reported, reported->serials.items + ((const LedgerEntry *)a)->serials,
                           b);
}

void reported_begin_search(ReportedSolutions *reported)
{
    reported->old_count = reported->entries.count;
    FOR_EACH (entry, reported->entries)
        entry->was_found = false;
    if (reported->old_count > 1)
        host_sort(reported->entries.items, reported->old_count, sizeof(LedgerEntry),
                  compare_entries, reported);
}

LedgerEntry *reported_find(const ReportedSolutions *reported, const Solution *solution)
{
    uint64_t serials[MAX_SLOTS];
    for (int slot = 0; slot < reported->slot_count; slot++)
        serials[slot] = serial_in(reported, solution, slot);
    for (int low = 0, high = reported->old_count; low < high;) {
        int middle = (low + high) / 2;
        int order = compare_serials(reported, serials, &reported->entries.items[middle]);
        if (order == 0)
            return &reported->entries.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

void reported_add(ReportedSolutions *reported, const LedgerEntry *entry, const Solution *solution)
{
    PUSH(reported->entries) = *entry;
    LAST(reported->entries).serials = reported->serials.count;
    for (int slot = 0; slot < reported->slot_count; slot++)
        PUSH(reported->serials) = serial_in(reported, solution, slot);
}

void reported_forget_new(ReportedSolutions *reported)
{
    reported->entries.count = reported->old_count;
    reported->serials.count = reported->old_count * reported->slot_count;
}

int reported_end_search(ReportedSolutions *reported, Moment through, Moment next_end)
{
    __typeof__(reported->serials) serials = {0};
    int kept = 0;
    int lost = 0;
    FOR_EACH (entry, reported->entries) {
        bool is_lost = !entry->was_found && entry->end <= through;
        lost += is_lost;
        reported->was_contradicted |= is_lost || (!entry->was_found && entry->end < next_end);
        if (is_lost || entry->end < next_end)
            continue;
        for (int slot = 0; slot < reported->slot_count; slot++)
            PUSH(serials) = reported->serials.items[entry->serials + slot];
        entry->serials = kept * reported->slot_count;
        reported->entries.items[kept++] = *entry;
    }
    host_free(reported->serials.items);
    reported->serials = serials;
    reported->entries.count = kept;
    return lost;
}
