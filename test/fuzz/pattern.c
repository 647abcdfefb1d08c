/* A pattern is refused, or prints as text that has the same solutions. */
#include "../unit/test_log.h"
#include "input.h"

#define MAX_STEPS 20000

typedef struct Attempt {
    const char *text;
    const char *printed;
    int64_t solutions;
} Attempt;

/* A process's rows follow from its first slot, which printing keeps. */
static Log *log_for(const Pattern *pattern)
{
    Log *log = log_new(pattern, false);
    for (int place = 0; place < pattern->place_count; place++) {
        int process = pattern->process_of[place];
        int shift = place < pattern->slot_count ? place % 3 : 1;
        if (log->words[process].count > 0)
            continue;
        log_add(log, process, span_exact(shift, 4), 0);
        log_add(log, process, span_exact(4, 4 + shift), 0);
        log_add(log, process, (Span){5 + shift, 5 + shift, 6 + shift, MOMENT_FUTURE}, 0);
    }
    return log;
}

static void try_pattern(void *context)
{
    Attempt *attempt = context;
    host_limit_steps(MAX_STEPS);
    const Pattern *pattern = pattern_from_text(attempt->text);
    attempt->printed = pattern_print(pattern);
    attempt->solutions = log_detect(log_for(pattern), MODE_ALL, true).count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Attempt first = {input_text(data, size)};
    if (!host_try(try_pattern, &first)) {
        Attempt second = {first.printed};
        const Fault *fault = host_try(try_pattern, &second);
        CHECK(!fault || fault->kind == FAULT_LIMIT);
        CHECK(fault || second.solutions == first.solutions);
        CHECK(fault || strcmp(second.printed, first.printed) == 0);
    }
    host_reset();
    return 0;
}
