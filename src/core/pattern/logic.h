/*
 * Every relation, bound and operator of a pattern becomes a formula: and and or over bounds on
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

/* A formula is its nodes in prefix order. */
typedef struct Formula {
    uint8_t kind;
    uint8_t left;
    uint8_t right;
    int32_t size; /* of the subtree, in nodes */
    Duration limit;
} Formula;

#define FOR_CHILDREN(child, node)                                                                  \
    for (const Formula *(child) = (node) + 1; (child) < (node) + (node)->size;                     \
         (child) += (child)->size)

static inline bool node_is_atom(const Formula *node)
{
    return node->kind > NODE_ANY;
}

const Formula *formula_for_clause(const Clause *clause, Operand a, Operand b);
const Formula *formula_for_within(Operand whole, Duration limit);
/* Whether it has no alternatives. formula_estimate then says exactly when it is certain. */
bool formula_is_conjunction(const Formula *formula);

/* evaluate.c */

/* The bound that an atom puts on left - right, given the value in each slot. */
Duration atom_limit(const Formula *atom, const Span *const *spans);
/* Judges each atom by itself. Yes and no are right; maybe could be any of the three. */
Verdict formula_estimate(const Formula *formula, const Span *const *spans);
