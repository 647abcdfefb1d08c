#include "pg/planner/distribution.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg/common/extension.h"

#define APART_SELECTIVITY DEFAULT_INEQ_SEL
#define SHARING_SELECTIVITY 0.001
#define TOUCHING_SELECTIVITY 0.0001

/* How many values are tried. An estimate for pairs is asked for again for each index and partition.
 */
#define LENGTHS_FOR_A_VALUE 101
#define PROBES 32
#define LENGTHS_FOR_A_PROBE 4

double relation_default_selectivity(Allen relations)
{
    const Allen apart = ALLEN_PRECEDES | ALLEN_PRECEDED_BY;
    const Allen sharing = ALLEN_OVERLAPS | ALLEN_OVERLAPPED_BY | ALLEN_DURING | ALLEN_CONTAINS;
    return __builtin_popcount(relations & apart) * APART_SELECTIVITY +
           __builtin_popcount(relations & sharing) * SHARING_SELECTIVITY +
           __builtin_popcount(relations & ~(apart | sharing)) * TOUCHING_SELECTIVITY;
}

static double histogram_start(const Distribution *column, int index)
{
    return (double)column->histogram[index].start_hi;
}

/* The share of values that start before `time`. The histogram is in order of starts. */
static double share_before(const Distribution *column, double time)
{
    int low = 0;
    int high = column->histogram_count - 1;
    if (time <= histogram_start(column, low) || time > histogram_start(column, high))
        return time > histogram_start(column, high);
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (histogram_start(column, middle) < time)
            low = middle;
        else
            high = middle;
    }
    double fraction = (time - histogram_start(column, low)) /
                      (histogram_start(column, high) - histogram_start(column, low));
    return (low + fraction) / (column->histogram_count - 1);
}

static int compare_moments(const void *a, const void *b)
{
    return compare64(*(const Moment *)a, *(const Moment *)b);
}

/* Slides a sampled value along the starts. Its relation changes only where endpoints meet. */
static double share_when_slid(const Distribution *column, const Span *sample,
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
            share +=
                share_before(column, (double)turns[i]) - share_before(column, (double)turns[i - 1]);
    }
    return share;
}

/* One of `count` evenly spread indexes below `size`. `phase`, from 0 to 1, moves them all. */
static int spread(int nth, double phase, int count, int size)
{
    return (int)((nth + phase) * size / count);
}

static double estimate(const Distribution *column, const RelationTest *test, int lengths,
                       double phase)
{
    double selectivity = 0;
    for (int i = 0; i < column->common_count; i++)
        selectivity +=
            relation_test_passes(test, &column->common[i]) ? column->common_shares[i] : 0;

    lengths = Min(lengths, column->histogram_count);
    double share = lengths > 0 ? 0 : relation_default_selectivity(test->relations);
    for (int i = 0; i < lengths; i++) {
        const Span *sample = &column->histogram[spread(i, phase, lengths, column->histogram_count)];
        share += share_when_slid(column, sample, test) / lengths;
    }
    selectivity += column->rest * share;
    CLAMP_PROBABILITY(selectivity);
    return selectivity;
}

double distribution_share_passing(const Distribution *column, const RelationTest *test)
{
    return estimate(column, test, LENGTHS_FOR_A_VALUE, 0.5);
}

/* The mean over some of `values`, by their `weights` if there are any. */
static double mean_share(const Distribution *column, RelationTest test, const Span *values,
                         const float4 *weights, int size)
{
    int count = Min(PROBES, size);
    double sum = 0;
    double total_weight = 0;
    for (int i = 0; i < count; i++) {
        int index = spread(i, 0.5, count, size);
        double weight = weights ? weights[index] : 1;
        test.other = values[index];
        sum += weight * estimate(column, &test, LENGTHS_FOR_A_PROBE, (i + 0.5) / count);
        total_weight += weight;
    }
    return total_weight > 0 ? sum / total_weight : relation_default_selectivity(test.relations);
}

double distribution_share_of_pairs(const Distribution *column, Allen relations, bool certain,
                                   const Distribution *other)
{
    RelationTest test = {.relations = relations, .certain = certain};
    double common = 0;
    for (int i = 0; i < other->common_count; i++)
        common += other->common_shares[i];
    double share =
        common *
            mean_share(column, test, other->common, other->common_shares, other->common_count) +
        other->rest * mean_share(column, test, other->histogram, NULL, other->histogram_count);
    /* Sliding never makes two bounds equal, but in real logs they often are. */
    share = Max(share, 1 / Max(column->distinct, other->distinct));
    CLAMP_PROBABILITY(share);
    return share;
}

/* Returns how many there are. */
static int load_values(const VariableStatData *column, int kind, Span **spans, float4 **shares)
{
    AttStatsSlot slot;
    if (!get_attstatsslot(&slot, column->statsTuple, kind, InvalidOid,
                          ATTSTATSSLOT_VALUES | (shares ? ATTSTATSSLOT_NUMBERS : 0)))
        return 0;
    Oid type = getBaseType(slot.valuetype);
    int count = type == TIMESTAMPTZOID || type == extension_type("intervalts") ? slot.nvalues : 0;
    *spans = palloc(count * sizeof(Span));
    for (int i = 0; i < count; i++)
        (*spans)[i] = type == TIMESTAMPTZOID ? span_exact(DatumGetTimestampTz(slot.values[i]),
                                                          DatumGetTimestampTz(slot.values[i]))
                                             : *DatumGetSpan(slot.values[i]);
    if (shares)
        *shares = memcpy(palloc(count * sizeof(float4)), slot.numbers, count * sizeof(float4));
    free_attstatsslot(&slot);
    return count;
}

bool distribution_load(PlannerInfo *root, Node *expression, Distribution *result)
{
    VariableStatData column;
    examine_variable(root, expression, 0, &column);
    *result = (Distribution){0};
    if (HeapTupleIsValid(column.statsTuple) && column.acl_ok) {
        bool is_guess;
        result->distinct = get_variable_numdistinct(&column, &is_guess);
        result->common_count =
            load_values(&column, STATISTIC_KIND_MCV, &result->common, &result->common_shares);
        int count = load_values(&column, STATISTIC_KIND_HISTOGRAM, &result->histogram, NULL);
        result->histogram_count = count > 1 ? count : 0;
        result->rest = 1 - ((Form_pg_statistic)GETSTRUCT(column.statsTuple))->stanullfrac;
        for (int i = 0; i < result->common_count; i++)
            result->rest -= result->common_shares[i];
        CLAMP_PROBABILITY(result->rest);
    }
    ReleaseVariableStats(column);
    return result->common_count + result->histogram_count > 0;
}
