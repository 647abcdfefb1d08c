/* Derives the paper's prohibition table from small endpoints, and holds the pruning rule to it. */
#include "core/detect/prune.h"
#include "test_host.h"

#define POINTS 7

/* Straight from the definitions, without the code under test. */
static Allen relation_of(int a_start, int a_end, int b_start, int b_end)
{
    if (a_end <= b_start)
        return a_end < b_start ? ALLEN_PRECEDES : ALLEN_MEETS;
    if (b_end <= a_start)
        return b_end < a_start ? ALLEN_PRECEDED_BY : ALLEN_MET_BY;
    if (a_start == b_start)
        return a_end == b_end ? ALLEN_EQUALS : a_end < b_end ? ALLEN_STARTS : ALLEN_STARTED_BY;
    if (a_start < b_start)
        return a_end == b_end ? ALLEN_FINISHED_BY : a_end < b_end ? ALLEN_OVERLAPS : ALLEN_CONTAINS;
    return a_end == b_end ? ALLEN_FINISHES : a_end < b_end ? ALLEN_DURING : ALLEN_OVERLAPPED_BY;
}

#define FOR_PERIODS(start, end, from)                                                              \
    for (int start = (from); start < POINTS; start++)                                              \
        for (int end = start + 1; end < POINTS; end++)

/* By the relation of x to y: those of x to an interval that follows y after at least `gap`. */
static void derive_allowed(int gap, Allen *allowed)
{
    FOR_PERIODS(x_start, x_end, 0)
    FOR_PERIODS(y_start, y_end, 0)
    FOR_PERIODS(next_start, next_end, y_end + gap)
    allowed[__builtin_ctz(relation_of(x_start, x_end, y_start, y_end))] |=
        relation_of(x_start, x_end, next_start, next_end);
}

static bool always_prunes_one(Allen wanted, Allen succession)
{
    for (int actual = 1; actual <= ALLEN_EQUALS; actual <<= 1)
        if (!(actual & wanted) && !prohibits(actual, wanted, succession) &&
            !prohibits(allen_converse(actual), allen_converse(wanted), succession))
            return false;
    return true;
}

static void check_table(int gap, Allen succession, int sets_that_always_prune)
{
    Allen allowed[ALLEN_COUNT] = {0};
    int count = 0;
    derive_allowed(gap, allowed);
    for (int wanted = 1; wanted <= ALLEN_ANY; wanted++) {
        for (int actual = 0; actual < ALLEN_COUNT; actual++)
            CHECK(prohibits(1 << actual, wanted, succession) ==
                  !((1 << actual | allowed[actual]) & wanted));
        count += always_prunes_one(wanted, succession);
    }
    /* The paper's theorem holds for single relations, but not for most sets. */
    for (int wanted = 0; wanted < ALLEN_COUNT; wanted++)
        CHECK(always_prunes_one(1 << wanted, succession));
    CHECK(count == sets_that_always_prune);
}

int main(void)
{
    check_table(1, ALLEN_PRECEDES, 2560);
    check_table(0, ALLEN_LEFT, 1888);
    return 0;
}
