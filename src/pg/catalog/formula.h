/* An analysed expression whose parameters are the leaves that the core gives it. */
#pragma once

#include "pg/catalog/spec.h"

#include "catalog/pg_type.h"

typedef struct Formula {
    Expression expression; /* first, since the core hands it back */
    int index;             /* in the spec */
    const char *what;
    Node *tree;                        /* simplified */
    List *leaves;                      /* Params */
    const struct Condition *condition; /* if it is one */
} Formula;

Node *leaf_param(int place, Oid type, Oid collation);
static inline int leaf_place(const Param *leaf)
{
    return leaf->paramid - 1;
}
/* A copy whose leaves are `distance` places further on. */
Node *leaves_move(Node *tree, int distance);

/* `condition` may be NULL. */
Formula *formula_new(Spec *spec, Node *tree, const char *what, const struct Condition *condition);
/* The process whose id a leaf is, or -1. */
int formula_id_process(const Formula *formula, const Param *leaf);
/* As ACCEPTS_LESS and so on. None unless it is a built-in comparison. */
int accepted_orders(Oid operator);
/* By the orders that they accept. */
extern const char *const comparison_names[ACCEPTS_ALL];
