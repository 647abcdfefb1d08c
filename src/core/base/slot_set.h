/* A set of slots, or of processes, as bits. */
#pragma once

#include <stdint.h>

#define MAX_SLOTS 64 /* absent processes count too */

typedef uint64_t SlotSet;

#define SLOT_BIT(slot) ((SlotSet)1 << (slot))
#define FOR_SLOTS(slot, set)                                                                       \
    for (SlotSet slot##_rest = (set), (slot);                                                      \
         slot##_rest && ((slot) = __builtin_ctzll(slot##_rest), true);                             \
         slot##_rest &= slot##_rest - 1)

static inline int slot_set_size(SlotSet set)
{
    return __builtin_popcountll(set);
}

/* Slots 0 .. count - 1, for a count of at least 1. */
static inline SlotSet first_slots(int count)
{
    return ~(SlotSet)0 >> (MAX_SLOTS - count);
}
