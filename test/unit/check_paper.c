/* Kshemkalyani's problem: one relation for each pair of processes, and the first solution. */
#include "test_log.h"

#define MOST_PROCESSES 6
#define PERIOD 20

/* Each process has two decoys first: all are equal in the one, and all apart in the other. */
static void check_example(const char *text, const Moment answer[3][2])
{
    Log *log = log_new(pattern_from_text(text), false);
    for (int process = 0; process < 3; process++) {
        log_add(log, process, span_exact(-20, -19), 0);
        log_add(log, process, span_exact(-10 + 2 * process, -9 + 2 * process), 0);
        log_add(log, process, span_exact(answer[process][0], answer[process][1]), 0);
    }
    Findings findings = log_detect(log, MODE_FIRST, false);
    CHECK(findings.count == 1);
    for (int slot = 0; slot < 3; slot++)
        CHECK(findings.first[slot] == 2);
}

static Span random_period(int round, uint64_t *seed)
{
    Moment start = round * PERIOD + random_below(seed, PERIOD / 2);
    return span_exact(start, start + 1 + random_below(seed, PERIOD / 2 - 1));
}

/* The relations are those of the last intervals, so there is a solution. Returns the comparisons.
 */
static int64_t check_cost(int n, int p, uint64_t *seed)
{
    Span last[MOST_PROCESSES];
    const char *text = NULL;
    for (int b = 0; b < n; b++) {
        last[b] = random_period(p - 1, seed);
        for (int a = 0; a < b; a++)
            text = host_format("%s%sp%d %s p%d", text ? text : "", text ? " and " : "", a,
                               allen_print(allen_relate(&last[a], &last[b])), b);
    }
    Log *log = log_new(pattern_from_text(text), false);
    for (int process = 0; process < n; process++)
        for (int round = 0; round < p; round++)
            log_add(log, process, round == p - 1 ? last[process] : random_period(round, seed), 0);

    Findings findings = log_detect(log, MODE_FIRST, false);
    CHECK(findings.count == 1);
    CHECK(findings.stats.head_comparisons >= n * (n - 1) / 2);
    CHECK(findings.stats.head_comparisons <= (int64_t)n * (n - 1) * p);
    host_reset();
    return findings.stats.head_comparisons;
}

int main(void)
{
    /* The paper's "finishes" is Allen's finished_by. */
    check_example("x precedes y and x overlaps z and z finished_by y",
                  (const Moment[3][2]){{0, 2}, {3, 4}, {1, 4}});
    check_example("x overlaps y and y contains z and z met_by x",
                  (const Moment[3][2]){{0, 2}, {1, 4}, {2, 3}});
    CHECK(plan_compile(pattern_from_text("x precedes y and x overlaps z and z finishes y"))->clash);

    uint64_t seed = 1;
    int64_t most = 0;
    for (int round = 0; round < 200; round++)
        most =
            max64(most, check_cost(2 + round % (MOST_PROCESSES - 1), round % 7 ? 50 : 3000, &seed));
    /* Some runs must go through the whole log, or the bound says little. */
    CHECK(most > 3000);
    return 0;
}
