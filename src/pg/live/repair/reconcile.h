/*
 * Compares new solutions with a live table's rows, and tells which are the same episode. SQL sorts
 * the two together, so that only those which differ are kept in memory.
 */
#pragma once

#include "pg/live/output/solution_sink.h"

typedef enum PairAction {
    PAIR_ADD,
    PAIR_UPDATE,
    PAIR_KEEP,
    PAIR_KEEP_FOR_NOW /* they differ only in what waits for an advance */
} PairAction;

typedef struct EpisodePairing {
    SolutionSink *sink;    /* it withdraws the rows that are left over */
    SolutionBuffer *found; /* numbered; one can come again, as it changes */
    /* For each new solution. The id is its row's, or UNLISTED_SOLUTION. */
    void (*decide)(void *context, TupleTableSlot *solution, int64 solution_id, PairAction action);
    void *context;

    /* Either only the rows of one key, whose ends are from `since` up to `until`, are read, */
    bool has_one_key;
    Datum key; /* text, or 0 */
    Moment until;
    bool takes_ongoing;
    Moment record_until;       /* The rows that end earlier stay as they are. */
    const Moment *known_until; /* by slot: the rows had no interval that starts from here on */
    /* or all rows, and those that end before `since` stay as they are. */
    Moment since;
    /* If it is set, this gives each key's `record_until`. The key is a text, or 0. */
    Moment (*record_of)(void *context, Datum key);
    void *record_context;
    bool is_edit; /* Then a row that no longer holds is cleared at the edit, rather than withdrawn.
                   */
    Datum keys;   /* a text[], or 0 for all */
    Moment kept_before;    /* as for pairing_run, like the next */
    Datum recalled_keys;   /* or 0 */
    bool updates_measures; /* An ongoing row is rewritten if its measures have changed. */
    bool is_as_advanced;   /* no row is later than the last advance, or this is one */
} EpisodePairing;

void episode_pairing_run(const EpisodePairing *pairing);
