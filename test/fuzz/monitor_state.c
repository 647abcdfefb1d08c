/* Stored state is refused, or a monitor can go on from it and store what it can read again. */
#include "../unit/test_log.h"
#include "input.h"

#include "core/live/live_feed.h"
#include "core/live/live_state.h"

#define MAX_STEPS 20000

static const char *const patterns[] = {
    "a intersects b", "a precedes first b gap <= '5' and no c during a", "a ; b | c{2} within '9'"};

typedef struct Attempt {
    const uint8_t *data;
    size_t size;
    LiveDriver *driver;
    KeyPresent present;
    Bytes saved;
} Attempt;

static int64_t add(void *context, const Solution *solution)
{
    return 1;
}
static void update(void *context, int64_t solution_id, const Solution *solution)
{
}
static void miss(void *context, RowProblem problem, int process, const Row *row, Moment horizon)
{
}

static void feed(LiveDriver *driver, Moment from)
{
    Log *log = log_new(driver->pattern, true);
    Delivery delivery = {&log->reader, .advanced = MOMENT_PAST, .advances_to = from + 3};
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        for (Moment start = from + process; start < from + 9; start += 2) {
            log_add(log, process, span_exact(start, start + start % 3), start % 4 ? ROW_HOLDS : 0);
            delivery.newest[process] = start;
        }
        delivery.processes |= SLOT_BIT(process);
    }
    live_feed(driver, &delivery);
}

/* The first byte picks the spec. Pairs of bytes then change a real state; after 255, the rest
 * replace it. */
static void damage_and_go_on(void *context)
{
    Attempt *attempt = context;
    uint8_t choice = attempt->data[0];
    Pattern *pattern = pattern_from_text(patterns[choice % LENGTH_OF(patterns)]);
    Shaping *shaping = &pattern->processes.items[0].shaping;
    shaping->readings = choice & 4;
    shaping->sampled = shaping->readings && (choice & 8);
    shaping->merge_gap = choice & 16 ? 1 : NO_MERGING;
    static const StepClock clock = {
        .ahead_after = MOMENT_FUTURE, .read_until = MOMENT_PAST, .settles_until = MOMENT_FUTURE};
    attempt->present = NO_PRESENT;
    LiveOptions options = {.mode = choice / 32 % 3,
                           .lateness = 2,
                           .skew = UNBOUNDED,
                           .memory = 4096,
                           .add = add,
                           .update = update,
                           .miss = miss,
                           .clock = &clock,
                           .present = &attempt->present};
    LiveDriver *driver = attempt->driver =
        live_new(plan_compile(pattern), &options, NEW_ARRAY(IdOrder, MAX_SLOTS));
    Bytes bytes = {0};
    feed(driver, 0);
    live_save(driver, STATE_WHOLE, &bytes);

    for (size_t i = 1; i < attempt->size; i++) {
        if (i % 2 == 0)
            bytes.items[attempt->data[i - 1] % bytes.count] = attempt->data[i];
        else if (attempt->data[i] == UINT8_MAX)
            for (bytes.count = 2; ++i < attempt->size;)
                PUSH(bytes) = attempt->data[i];
    }
    host_limit_steps(MAX_STEPS);
    live_load(driver, bytes.items, bytes.count);
    feed(driver, 10);
    live_save(driver, STATE_WHOLE, &attempt->saved);
}

static void load_again(void *context)
{
    Attempt *attempt = context;
    live_load(attempt->driver, attempt->saved.items, attempt->saved.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Attempt attempt = {data, size};
    const Fault *fault = size > 0 ? host_try(damage_and_go_on, &attempt) : NULL;
    CHECK(!fault || (size > 1 && (fault->kind == FAULT_CORRUPT || fault->kind == FAULT_LIMIT)));
    if (size > 0 && !fault)
        CHECK(!host_try(load_again, &attempt));
    host_reset();
    return 0;
}
