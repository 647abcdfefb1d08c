#include "pg/planner/selectivity.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg/common/extension.h"

#define APART_SELECTIVITY DEFAULT_INEQ_SEL
#define SHARING_SELECTIVITY 0.001
#define TOUCHING_SELECTIVITY 0.0001

double relation_default_selectivity(Allen relations)
{
    const Allen apart = ALLEN_PRECEDES | ALLEN_PRECEDED_BY;
    const Allen sharing = ALLEN_OVERLAPS | ALLEN_OVERLAPPED_BY | ALLEN_DURING | ALLEN_CONTAINS;
    return __builtin_popcount(relations & apart) * APART_SELECTIVITY +
           __builtin_popcount(relations & sharing) * SHARING_SELECTIVITY +
           __builtin_popcount(relations & ~(apart | sharing)) * TOUCHING_SELECTIVITY;
}

static double histogram_start(const AttStatsSlot *histogram, int index)
{
    return (double)DatumGetSpan(histogram->values[index])->start_hi;
}

/* The share of values that start before `time`. The histogram is in order of starts. */
static double share_before(const AttStatsSlot *histogram, double time)
{
    int low = 0;
    int high = histogram->nvalues - 1;
    if (time <= histogram_start(histogram, low) || time > histogram_start(histogram, high))
        return time > histogram_start(histogram, high);
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (histogram_start(histogram, middle) < time)
            low = middle;
        else
            high = middle;
    }
    double fraction = (time - histogram_start(histogram, low)) /
                      (histogram_start(histogram, high) - histogram_start(histogram, low));
    return (low + fraction) / (histogram->nvalues - 1);
}

static int compare_moments(const void *a, const void *b)
{
    return compare64(*(const Moment *)a, *(const Moment *)b);
}

/* Slides a sampled value along the starts. Its relation changes only where endpoints meet. */
static double share_passing(const AttStatsSlot *histogram, const Span *sample,
                            const RelationTest *test)
{
    Wide length = moment_difference(sample->end_hi, sample->start_hi);
    Moment turns[] = {MOMENT_MIN,
                      moment_floor(moment_widen(test->other.start_lo) - length),
                      moment_floor(moment_widen(test->other.end_hi) - length),
                      test->other.start_lo,
                      test->other.end_hi,
                      MOMENT_MAX};
    for (size_t i = 0; i < lengthof(turns); i++)
        turns[i] = Max(MOMENT_MIN, Min(turns[i], MOMENT_MAX));
    qsort(turns, lengthof(turns), sizeof(Moment), compare_moments);

    double share = 0;
    for (size_t i = 1; i < lengthof(turns); i++) {
        Moment start = turns[i - 1] / 2 + turns[i] / 2;
        Span moved = span_exact(start, moment_ceiling(start + length));
        if (span_is_ongoing(sample))
            moved.end_lo = moment_ceiling(start + span_least_duration(sample));
        if (relation_test_passes(test, &moved))
            share += share_before(histogram, (double)turns[i]) -
                     share_before(histogram, (double)turns[i - 1]);
    }
    return share;
}

static double estimate(const VariableStatData *column, const RelationTest *test)
{
    AttStatsSlot slot;
    double selectivity = 0;
    double rest = 1 - ((Form_pg_statistic)GETSTRUCT(column->statsTuple))->stanullfrac;

    if (get_attstatsslot(&slot, column->statsTuple, STATISTIC_KIND_MCV, InvalidOid,
                         ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS)) {
        for (int i = 0; i < slot.nvalues && slot.valuetype == column->atttype; i++) {
            selectivity +=
                relation_test_passes(test, DatumGetSpan(slot.values[i])) ? slot.numbers[i] : 0;
            rest -= slot.numbers[i];
        }
        free_attstatsslot(&slot);
    }
    double share = relation_default_selectivity(test->relations);
    if (get_attstatsslot(&slot, column->statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
                         ATTSTATSSLOT_VALUES)) {
        if (slot.nvalues > 1 && slot.valuetype == column->atttype) {
            share = 0;
            for (int i = 0; i < slot.nvalues; i++)
                share += share_passing(&slot, DatumGetSpan(slot.values[i]), test) / slot.nvalues;
        }
        free_attstatsslot(&slot);
    }
    selectivity += rest * share;
    CLAMP_PROBABILITY(selectivity);
    return selectivity;
}

double relation_selectivity(PlannerInfo *root, List *sides, int relation_index, Allen relations,
                            bool certain)
{
    VariableStatData column;
    Node *other;
    bool column_is_left;
    double selectivity = relation_default_selectivity(relations);
    if (!get_restriction_variable(root, sides, relation_index, &column, &other, &column_is_left))
        return selectivity;

    /* Anyone can attach an estimator to an operator on other types. */
    Oid type = extension_type("intervalts");
    if (IsA(other, Const) && ((Const *)other)->constisnull)
        selectivity = 0;
    else if (IsA(other, Const) && exprType(other) == type && column.atttype == type &&
             HeapTupleIsValid(column.statsTuple) && column.acl_ok)
        selectivity = estimate(
            &column,
            &(RelationTest){*DatumGetSpan(((Const *)other)->constvalue),
                            column_is_left ? relations : allen_converse(relations), certain});
    ReleaseVariableStats(column);
    return selectivity;
}

#define OPERATOR_RELATIONS function_relations(get_opcode(PG_GETARG_OID(1)))
SQL_EXPRESSION(intervalts_restrict_selectivity, Float8,
               relation_selectivity((PlannerInfo *)PG_GETARG_POINTER(0),
                                    (List *)PG_GETARG_POINTER(2), PG_GETARG_INT32(3),
                                    OPERATOR_RELATIONS, true))
SQL_EXPRESSION(intervalts_join_selectivity, Float8,
               relation_default_selectivity(OPERATOR_RELATIONS))

/* For the index conditions that index_support.c makes. */
SQL_FUNCTION(relation_test_selectivity)
{
    PlannerInfo *root = (PlannerInfo *)PG_GETARG_POINTER(0);
    List *sides = (List *)PG_GETARG_POINTER(2);
    Node *bytes = list_length(sides) == 2 ? estimate_expression_value(root, lsecond(sides)) : NULL;
    if (!bytes || !IsA(bytes, Const) || exprType(bytes) != BYTEAOID ||
        ((Const *)bytes)->constisnull)
        PG_RETURN_FLOAT8(relation_default_selectivity(ALLEN_INTERSECTS));

    RelationTest test = relation_test_from_datum(((Const *)bytes)->constvalue);
    Const *other = makeConst(extension_type("intervalts"), -1, InvalidOid, sizeof(Span),
                             span_datum(test.other), false, false);
    PG_RETURN_FLOAT8(relation_selectivity(root, list_make2(linitial(sides), other),
                                          PG_GETARG_INT32(3), test.relations, test.certain));
}
