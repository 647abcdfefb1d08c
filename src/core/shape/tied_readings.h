/* Of a stream's readings with one time, only one counts. So each is held until a later one comes.
 */
#pragma once

#include "core/shape/interval.h"

typedef struct TiedReadings {
    bool is_holding;
    Row held;
    bool saw_conflict; /* two disagreed, and no id told them apart; never reset */
} TiedReadings;

/* Whether the held one must be acted on before this one is offered. */
static inline bool ties_end_at(const TiedReadings *ties, const Row *reading)
{
    ASSERT(!ties->is_holding || ties->held.span.start_lo <= reading->span.start_lo);
    return ties->is_holding && reading->span.start_lo != ties->held.span.start_lo;
}

/*
 * The greater id wins, then a reading that is not NaN, then the one that holds, then one that
 * doesn't release, then the later one.
 */
static inline void ties_offer(TiedReadings *ties, const IdOrder *ids, const Row *reading)
{
    const Row *held = &ties->held;
    int order = 1;
    if (ties->is_holding && reading->span.start_lo == held->span.start_lo) {
        ties->saw_conflict |= reading->id == NO_ID && held->id == NO_ID &&
                              ((reading->flags ^ held->flags) & ROW_HOLDS);
        order = id_compare(ids, reading->id, held->id);
        order = order ? order : compare64(held->flags & ROW_UNKNOWN, reading->flags & ROW_UNKNOWN);
        order = order ? order : compare64(reading->flags & ROW_HOLDS, held->flags & ROW_HOLDS);
        order =
            order ? order : compare64(held->flags & ROW_RELEASES, reading->flags & ROW_RELEASES);
        order = order ? order : compare64(reading->span.start_hi, held->span.start_hi);
    }
    if (order > 0)
        ties->held = *reading;
    ties->is_holding = true;
}
