/*
 * Every relation, bound and operator of a pattern becomes a logic: and and or over bounds on
 * the difference of two endpoints.
 */
#pragma once

#include "core/pattern/pattern.h"

/* An endpoint of a slot. */
#define START_OF(slot) (2 * (int)(slot))
#define END_OF(slot) (2 * (int)(slot) + 1)
#define POINT_SLOT(point) ((point) / 2)
#define POINT_IS_END(point) ((point) % 2 == 1)

/* One side of a relation: from the first start of some slots to the last end of some. */
typedef struct Operand {
    SlotSet starts;
    SlotSet ends;
} Operand;

typedef enum NodeKind {
    NODE_ALL,
    NODE_ANY,
    NODE_BEFORE,     /* left < right; an instant's epsilon counts */
    NODE_NOT_AFTER,  /* left <= right; an instant's epsilon counts */
    NODE_DIFFERENCE, /* left - right <= limit; epsilon is 0 */
} NodeKind;

/* Logic is its nodes in prefix order. */
typedef struct Logic {
    uint8_t kind;
    uint8_t left;
    uint8_t right;
    int32_t size; /* of the subtree, in nodes */
    Duration limit;
} Logic;

#define FOR_CHILDREN(child, node)                                                                  \
    for (const Logic *(child) = (node) + 1; (child) < (node) + (node)->size;                       \
         (child) += (child)->size)

static inline bool node_is_atom(const Logic *node)
{
    return node->kind > NODE_ANY;
}

const Logic *logic_for_clause(const Clause *clause, Operand a, Operand b);
const Logic *logic_for_within(Operand whole, Duration limit);
/* Whether it has no alternatives. logic_estimate then says exactly when it is certain. */
bool logic_is_conjunction(const Logic *logic);

/* logic_estimate.c */

/* The bound that an atom puts on left - right, given the value in each slot. */
Duration atom_limit(const Logic *atom, const Span *const *spans);
/* Judges each atom by itself. Yes and no are right; maybe could be any of the three. */
Verdict logic_estimate(const Logic *logic, const Span *const *spans);
