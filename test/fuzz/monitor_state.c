/* Stored state is refused, or a monitor can go on from it and store what it can read again. */
#include "../unit/test_log.h"
#include "input.h"

#include "core/drive/live_driver.h"

#define MAX_STEPS 20000

static const char *const patterns[] = {
    "a intersects b", "a precedes first b gap <= '5' and no c during a", "a ; b | c{2} within '9'"};

typedef struct Attempt {
    const uint8_t *data;
    size_t size;
    Tracker *tracker;
    Bytes saved;
} Attempt;

static int64_t add(void *context, const Solution *solution)
{
    return 1;
}
static void update(void *context, int64_t solution_id, const Solution *solution)
{
}
static void miss(void *context, Mishap mishap, int process, const Row *row, Moment horizon)
{
}

static void feed(Tracker *tracker, Moment from)
{
    Log *log = log_new(tracker->pattern, true);
    Delivery delivery = {&log->reader, .advanced = MOMENT_PAST, .advances_to = from + 3};
    for (int process = 0; process < tracker->pattern->processes.count; process++) {
        for (Moment start = from + process; start < from + 9; start += 2) {
            log_add(log, process, span_exact(start, start + start % 3), start % 4 ? ROW_HOLDS : 0);
            delivery.newest[process] = start;
        }
        delivery.processes |= SLOT_BIT(process);
    }
    tracker_feed(tracker, &delivery);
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
    TrackerOptions options = {choice / 32 % 3, 2, UNBOUNDED, 4096, NULL, add, update, miss};
    Tracker *tracker = attempt->tracker =
        tracker_new(plan_compile(pattern), &options, NEW_ARRAY(IdOrder, MAX_SLOTS));
    Bytes bytes = {0};
    feed(tracker, 0);
    tracker_save(tracker, &bytes);

    for (size_t i = 1; i < attempt->size; i++) {
        if (i % 2 == 0)
            bytes.items[attempt->data[i - 1] % bytes.count] = attempt->data[i];
        else if (attempt->data[i] == UINT8_MAX)
            for (bytes.count = 2; ++i < attempt->size;)
                PUSH(bytes) = attempt->data[i];
    }
    host_limit_steps(MAX_STEPS);
    tracker_load(tracker, bytes.items, bytes.count);
    feed(tracker, 10);
    tracker_save(tracker, &attempt->saved);
}

static void load_again(void *context)
{
    Attempt *attempt = context;
    tracker_load(attempt->tracker, attempt->saved.items, attempt->saved.count);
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
