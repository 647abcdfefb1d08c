#include "core/drive/reported_solutions.h"

/* Part of the stored format: with another function, every open solution would be written again. */
static uint64_t mix(uint64_t hash, Moment value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

LedgerEntry ledger_describe(const Ledger *ledger, const Solution *solution)
{
    LedgerEntry entry = {.end = MOMENT_PAST, .was_found = true};
    for (int slot = 0; slot < ledger->slot_count; slot++) {
        const TimeInterval *interval = solution->slots[slot];
        if (!interval)
            continue;
        Span span = interval_value(interval);
        entry.end = max64(entry.end, span.end_hi);
        entry.known = mix(mix(mix(mix(entry.known, span.start_lo), span.start_hi),
                              interval->flags & INTERVAL_OPEN ? 0 : span.end_lo),
                          span.end_hi);
        entry.bounds = mix(entry.bounds ^ entry.known, span.end_lo);
    }
    return entry;
}

static uint64_t serial_in(const Solution *solution, int slot)
{
    return solution->slots[slot] ? (uint64_t)solution->slots[slot]->serial + 1 : 0;
}

static int compare_serials(const Ledger *ledger, const uint64_t *serials, const LedgerEntry *entry)
{
    return memcmp(serials, ledger->serials.items + entry->serials,
                  sizeof(uint64_t) * ledger->slot_count);
}

static int compare_entries(const void *a, const void *b, void *context)
{
    const Ledger *ledger = context;
    return compare_serials(ledger, ledger->serials.items + ((const LedgerEntry *)a)->serials, b);
}

void ledger_begin_search(Ledger *ledger)
{
    ledger->old_count = ledger->entries.count;
    FOR_EACH (entry, ledger->entries)
        entry->was_found = false;
    if (ledger->old_count > 1)
        host_sort(ledger->entries.items, ledger->old_count, sizeof(LedgerEntry), compare_entries,
                  ledger);
}

LedgerEntry *ledger_find(const Ledger *ledger, const Solution *solution)
{
    uint64_t serials[MAX_SLOTS];
    for (int slot = 0; slot < ledger->slot_count; slot++)
        serials[slot] = serial_in(solution, slot);
    for (int low = 0, high = ledger->old_count; low < high;) {
        int middle = (low + high) / 2;
        int order = compare_serials(ledger, serials, &ledger->entries.items[middle]);
        if (order == 0)
            return &ledger->entries.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

void ledger_add(Ledger *ledger, const LedgerEntry *entry, const Solution *solution)
{
    PUSH(ledger->entries) = *entry;
    LAST(ledger->entries).serials = ledger->serials.count;
    for (int slot = 0; slot < ledger->slot_count; slot++)
        PUSH(ledger->serials) = serial_in(solution, slot);
}

void ledger_forget_new(Ledger *ledger)
{
    ledger->entries.count = ledger->old_count;
    ledger->serials.count = ledger->old_count * ledger->slot_count;
}

int ledger_end_search(Ledger *ledger, Moment through, Moment next_end)
{
    __typeof__(ledger->serials) serials = {0};
    int kept = 0;
    int lost = 0;
    FOR_EACH (entry, ledger->entries) {
        bool is_lost = !entry->was_found && entry->end <= through;
        lost += is_lost;
        if (is_lost || entry->end < next_end)
            continue;
        for (int slot = 0; slot < ledger->slot_count; slot++)
            PUSH(serials) = ledger->serials.items[entry->serials + slot];
        entry->serials = kept * ledger->slot_count;
        ledger->entries.items[kept++] = *entry;
    }
    host_free(ledger->serials.items);
    ledger->serials = serials;
    ledger->entries.count = kept;
    return lost;
}
