/* A question about a stored value, in the one form that indexes and estimates deal with. */
#pragma once

#include "pg/types/datums.h"

/* Whether a value certainly, or possibly, stands in one of `relations` to `other`. */
typedef struct RelationTest {
    Span other;
    Allen relations;
    bool certain;
} RelationTest;

/* Strategies 1 to 18 are the operators of relation_functions.c. The install script agrees. */
enum {
    STRATEGY_SAME = 19, /* = */
    STRATEGY_TEST,      /* a RelationTest, in a bytea */
};

Allen strategy_relations(int strategy);
int relations_strategy(Allen relations);
/* The relations that a function behind an operator tests, or none if it is not one of those. */
Allen function_relations(Oid function);
/* The planner knows functions by their code, since it also runs where the extension is missing. */
bool function_is(Oid function, PGFunction code);
extern PGDLLEXPORT Datum intervalts_certainly(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum intervalts_possibly(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum intervalts_from_timestamptz(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum relation_test_make(PG_FUNCTION_ARGS);

RelationTest relation_test_from_datum(Datum datum);

static inline bool relation_test_passes(const RelationTest *test, const Span *value)
{
    Verdict verdict = allen_judge(allen_relate(value, &test->other), test->relations);
    return verdict >= (test->certain ? VERDICT_YES : VERDICT_MAYBE);
}
