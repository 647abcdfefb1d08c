#include "core/time/allen.h"

const int8_t allen_ranks[ALLEN_COUNT][ENDPOINT_COUNT] = {
    {0, 1, 2, 3}, {2, 3, 0, 1}, /* precedes */
    {0, 1, 1, 2}, {1, 2, 0, 1}, /* meets */
    {0, 2, 1, 3}, {1, 3, 0, 2}, /* overlaps */
    {0, 1, 0, 2}, {0, 2, 0, 1}, /* starts */
    {1, 2, 0, 3}, {0, 3, 1, 2}, /* during */
    {1, 2, 0, 2}, {0, 2, 1, 2}, /* finishes */
    {0, 1, 0, 1},               /* equals */
};

/* Indexed by [intersecting, touching or apart][order of the starts][order of the ends]. */
const Allen allen_by_order[3][3][3] = {
    {{ALLEN_OVERLAPS, ALLEN_FINISHED_BY, ALLEN_CONTAINS},
     {ALLEN_STARTS, ALLEN_EQUALS, ALLEN_STARTED_BY},
     {ALLEN_DURING, ALLEN_FINISHES, ALLEN_OVERLAPPED_BY}},
    {{ALLEN_MEETS}, {0}, {0, 0, ALLEN_MET_BY}},
    {{ALLEN_PRECEDES}, {0}, {0, 0, ALLEN_PRECEDED_BY}},
};

typedef Allen CompositionTable[ALLEN_COUNT][ALLEN_COUNT];

/* Three intervals have six endpoints, so a grid of six points shows every arrangement. */
static void derive_compositions(CompositionTable table)
{
    enum { POINTS = 6, PERIODS = POINTS * (POINTS - 1) / 2 };
    Span periods[PERIODS];
    int count = 0;
    for (int start = 0; start < POINTS; start++)
        for (int end = start + 1; end < POINTS; end++)
            periods[count++] = span_exact(start, end);

    for (const Span *a = periods; a < periods + PERIODS; a++)
        for (const Span *b = periods; b < periods + PERIODS; b++)
            for (const Span *c = periods; c < periods + PERIODS; c++)
                table[__builtin_ctz(allen_relate(a, b))][__builtin_ctz(allen_relate(b, c))] |=
                    allen_relate(a, c);
}

Allen allen_compose(Allen first, Allen second)
{
    static CompositionTable table;
    if (!table[0][0])
        derive_compositions(table);

    Allen result = ALLEN_NONE;
    for (unsigned left = first; left && result != ALLEN_ANY; left &= left - 1)
        for (unsigned right = second; right; right &= right - 1)
            result |= table[__builtin_ctz(left)][__builtin_ctz(right)];
    return result;
}

/* Whether true times exist in the order of `ranks`, from 0: each takes the earliest it can. */
static bool order_is_possible(const int8_t *ranks, const Span *a, const Span *b)
{
    const Moment lo[ENDPOINT_COUNT] = {a->start_lo, a->end_lo, b->start_lo, b->end_lo};
    const Moment hi[ENDPOINT_COUNT] = {a->start_hi, a->end_hi, b->start_hi, b->end_hi};
    Moment time = MOMENT_PAST;

    for (int rank = 0; rank < ENDPOINT_COUNT; rank++) {
        Moment earliest = rank == 0 ? MOMENT_PAST : moment_next(time);
        Moment latest = MOMENT_FUTURE;
        bool used = false;
        for (int point = 0; point < ENDPOINT_COUNT; point++) {
            if (ranks[point] != rank)
                continue;
            used = true;
            earliest = max64(earliest, lo[point]);
            latest = min64(latest, hi[point]);
        }
        if (!used)
            continue;
        if (earliest > latest || time == MOMENT_FUTURE)
            return false;
        time = earliest;
    }
    return true;
}

static Allen relate_instant(const Span *instant, const Span *other)
{
    /* An instant has one endpoint to place. The rank -1 leaves its end out. */
    static const struct {
        Allen relation;
        int8_t ranks[ENDPOINT_COUNT];
    } to_period[] = {{ALLEN_PRECEDES, {0, -1, 1, 2}},
                     {ALLEN_STARTS, {0, -1, 0, 1}},
                     {ALLEN_DURING, {1, -1, 0, 2}},
                     {ALLEN_MET_BY, {1, -1, 0, 1}},
                     {ALLEN_PRECEDED_BY, {2, -1, 0, 1}}};
    Allen possible = ALLEN_NONE;

    if (!span_is_instant(other)) {
        for (size_t i = 0; i < sizeof(to_period) / sizeof(to_period[0]); i++)
            if (order_is_possible(to_period[i].ranks, instant, other))
                possible |= to_period[i].relation;
        return possible;
    }
    if (instant->start_lo < other->start_hi)
        possible |= ALLEN_PRECEDES;
    if (other->start_lo < instant->start_hi)
        possible |= ALLEN_PRECEDED_BY;
    if (instant->start_lo <= other->start_hi && other->start_lo <= instant->start_hi)
        possible |= ALLEN_EQUALS;
    return possible;
}

Allen allen_relate(const Span *a, const Span *b)
{
    if (span_is_exact(a) && span_is_exact(b))
        return allen_relate_exact(a->start_lo, a->end_lo, b->start_lo, b->end_lo);
    if (a->end_hi < b->start_lo)
        return ALLEN_PRECEDES;
    if (b->end_hi < a->start_lo)
        return ALLEN_PRECEDED_BY;
    if (span_is_instant(a))
        return relate_instant(a, b);
    if (span_is_instant(b))
        return allen_converse(relate_instant(b, a));

    Allen possible = ALLEN_NONE;
    for (int relation = 0; relation < ALLEN_COUNT; relation++)
        if (order_is_possible(allen_ranks[relation], a, b))
            possible |= 1 << relation;
    return possible;
}
