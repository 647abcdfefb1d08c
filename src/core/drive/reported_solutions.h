/* The solutions that a monitor has reported and that the detector will find again. */
#pragma once

#include "core/detect/detector.h"

typedef struct LedgerEntry {
    int64_t solution_id;
    Moment end;
    uint64_t bounds; /* a hash of its spans, as last reported */
    uint64_t known;  /* the same, without how far ongoing ones have lasted */
    int serials;     /* where its slots begin in the ledger's `serials` */
    bool was_found;
} LedgerEntry;

typedef struct Ledger {
    int slot_count;
    VECTOR(LedgerEntry) entries;
    VECTOR(uint64_t) serials; /* for each slot: its interval's, plus 1; 0 if it is empty */
    int old_count;            /* entries from earlier searches, which are sorted */
} Ledger;

/* What the solution's entry would be. */
LedgerEntry ledger_describe(const Ledger *ledger, const Solution *solution);
void ledger_begin_search(Ledger *ledger);
/* NULL unless an earlier search reported it. */
LedgerEntry *ledger_find(const Ledger *ledger, const Solution *solution);
void ledger_add(Ledger *ledger, const LedgerEntry *entry, const Solution *solution);
/* Takes back what this search has added. */
void ledger_forget_new(Ledger *ledger);
/*
 * Drops the entries that end before `next_end`. Also drops, and counts, those that the search up
 * to `through` should have found again but did not.
 */
int ledger_end_search(Ledger *ledger, Moment through, Moment next_end);
