/* A bounded pattern keeps only its window, however long the stream is. */
#include "test_log.h"

#define ROWS 20000
#define STEP 10

/* Every process has an interval in each step: the first process's comes first, and so on. */
static Findings detect_on_stream(const char *text, DetectionMode mode, int rows)
{
    Log *log = log_new(pattern_from_text(text), false);
    log->stretch = 64;
    for (int process = 0; process < log->pattern->processes.count; process++)
        for (Moment start = 3 * process; start < rows * STEP; start += STEP)
            log_add(log, process, span_exact(start, start + 2), 0);
    Findings findings = log_detect(log, mode, false);
    host_reset();
    return findings;
}

int main(void)
{
    /* Each bound reaches over ten steps. */
    static const struct {
        const char *text;
        int64_t solutions;
    } bounded[] = {
        {"a precedes b gap <= '100'", 10 * ROWS - 45},
        {"a precedes b lag <= '100'", 10 * ROWS - 45},
        {"a precedes b within '100'", 10 * ROWS - 45},
        {"a ; b within '100'", 10 * ROWS - 45},
        {"a valid '100' ; b", 10 * ROWS - 45},
        {"(a ; b within '100') valid '1' ; c", 10 * ROWS - 45},
        {"a precedes first b gap <= '100'", ROWS},
        {"a precedes b gap <= '100' and no c during a", 10 * ROWS - 45},
    };
    for (int i = 0; i < LENGTH_OF(bounded); i++) {
        Findings findings = detect_on_stream(bounded[i].text, MODE_ALL, ROWS);
        printf("%s: %lld kept\n", bounded[i].text, (long long)findings.stats.most_kept);
        CHECK(findings.count == bounded[i].solutions);
        CHECK(findings.stats.most_kept > 0 && findings.stats.most_kept <= 100);
    }
    /* Without a bound, every a has to stay. */
    CHECK(detect_on_stream("a precedes b", MODE_ALL, 500).stats.most_kept > 400);
    return 0;
}
