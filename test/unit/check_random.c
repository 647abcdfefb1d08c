/* Random patterns over random rows, for the sanitizers. Batch sizes must not change the answer. */
#include "test_log.h"

#define CASES 1500

#define CHOOSE(seed, ...)                                                                          \
    ((const char *[]){__VA_ARGS__})[random_below(seed, LENGTH_OF(((const char *[]){__VA_ARGS__})))]

static const char *random_expression(uint64_t *seed, int depth)
{
    if (depth == 0 || random_below(seed, 3) > 0)
        return CHOOSE(seed, "a", "b", "c");
    const char *left = random_expression(seed, depth - 1);
    const char *joint = CHOOSE(seed, ";", "valid '3' ;", "&", "|");
    const char *right = random_expression(seed, depth - 1);
    return host_format("(%s %s %s%s)", left, joint, right, CHOOSE(seed, "", " within '9'"));
}

static const char *random_clause(uint64_t *seed)
{
    const char *a = random_below(seed, 6) ? random_expression(seed, 1) : "no x";
    Allen relations = random_below(seed, ALLEN_ANY) + 1;
    const char *b =
        random_below(seed, 6) ? random_expression(seed, 1) : CHOOSE(seed, "first d", "last d");
    return host_format("%s %s %s %s", a, allen_print(relations), b,
                       CHOOSE(seed, "", "", "gap <= '4'", "overlap >= '2'",
                              "lag between '-2' and '5'", "tolerance '1'", "within '12'"));
}

static Shaping random_shaping(uint64_t *seed, bool is_wide)
{
    Shaping shaping = SHAPING_DEFAULTS;
    shaping.readings = random_below(seed, 3) == 0;
    shaping.sampled = is_wide && shaping.readings && random_below(seed, 3) == 0;
    shaping.max_silence = shaping.readings && random_below(seed, 3) == 0 ? 2 : UNBOUNDED;
    shaping.merge_gap = random_below(seed, 5) == 0 ? 1 : NO_MERGING;
    shaping.min_duration = random_below(seed, 5) == 0 ? 2 : 0;
    shaping.clock_error = random_below(seed, 8) == 0;
    return shaping;
}

static bool has_solutions(uint64_t *seed)
{
    const char *text = random_below(seed, 5) ? random_clause(seed) : NULL;
    if (text && random_below(seed, 2))
        text = host_format("%s and %s", text, random_clause(seed));
    Pattern *pattern = pattern_from_text(text ? text : random_expression(seed, 2));
    bool is_wide = random_below(seed, 3) == 0;
    FOR_EACH (process, pattern->processes)
        process->shaping = random_shaping(seed, is_wide);

    Log *log = log_new(pattern, is_wide);
    DetectionMode mode = random_below(seed, 3);
    bool maybe = random_below(seed, 2);
    log_add_random_rows(log, pattern->slot_count > 4 ? 4 : 10, seed);
    Findings at_once = log_detect(log, mode, maybe);
    log->block_rows = log->stretch = 1;
    Findings row_by_row = log_detect(log, mode, maybe);
    if (at_once.digest != row_by_row.digest)
        fprintf(stderr, "%s\n", pattern->text);
    CHECK(at_once.count == row_by_row.count && at_once.digest == row_by_row.digest);
    host_reset();
    return at_once.count > 0;
}

int main(int argc, char **argv)
{
    int cases = CASES * (argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1);
    int with_solutions = 0;
    uint64_t seed = 1;
    for (int i = 0; i < cases; i++)
        with_solutions += has_solutions(&seed);
    CHECK(with_solutions > cases / 4);
    return 0;
}
