/* The solutions that a monitor has reported and that the detector will find again. */
#pragma once

#include "core/detect/detector.h"

typedef struct LedgerEntry {
    int64_t solution_id;
    Moment end;
    uint64_t bounds; /* a hash of its spans, as last reported */
    uint64_t known;  /* the same, without how far ongoing ones have lasted */
    int serials;     /* where its slots begin in the list's `serials` */
    bool was_found;
} LedgerEntry;

typedef struct ReportedSolutions {
    int slot_count;
    SlotSet flowing; /* the slots whose intervals a flow makes */
    VECTOR(LedgerEntry) entries;
    VECTOR(uint64_t) serials; /* for each slot: its interval's, plus 1; 0 if it is empty */
    bool
        was_contradicted; /* Since this was cleared, an entry has changed or was not found again. */
    int old_count;        /* entries from earlier searches, which are sorted */
} ReportedSolutions;

/* What the solution's entry would be. */
LedgerEntry reported_describe(const ReportedSolutions *reported, const Solution *solution);
void reported_begin_search(ReportedSolutions *reported);
/* NULL unless an earlier search reported it. */
LedgerEntry *reported_find(const ReportedSolutions *reported, const Solution *solution);
void reported_add(ReportedSolutions *reported, const LedgerEntry *entry, const Solution *solution);
/* Whether one of its intervals has measures that can still change. */
bool reported_is_provisional(const ReportedSolutions *reported, const Solution *solution);
/* Takes back what this search has added. */
void reported_forget_new(ReportedSolutions *reported);
/*
 * Drops the entries that end before `next_end`. Also drops, and counts, those that the search up
 * to `through` should have found again but did not.
 */
int reported_end_search(ReportedSolutions *reported, Moment through, Moment next_end);
