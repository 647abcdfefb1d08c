/* Bounds from binary input: those that pass the check are safe for all arithmetic. */
#include "input.h"
#include "core/time/allen.h"
#include "core/time/clock.h"

typedef struct Input {
    Span a;
    Span b;
    uint64_t duration;
    uint8_t drift;
} Input;

static void check_valid(Span span)
{
    CHECK(span_check(&span) == SPAN_VALID);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Input input = {0};
    memcpy(&input, data, size < sizeof(input) ? size : sizeof(input));
    const Span *a = &input.a;
    const Span *b = &input.b;
    if (span_check(a) != SPAN_VALID || span_check(b) != SPAN_VALID)
        return 0;

    Allen possible = allen_relate(a, b);
    CHECK(possible != ALLEN_NONE && allen_relate(b, a) == allen_converse(possible));
    CHECK((span_compare(a, b) == 0) == (memcmp(a, b, sizeof(Span)) == 0));
    CHECK(span_least_duration(a) <= span_greatest_duration(a));

    Span shared;
    Duration duration = (Duration)(input.duration % (DURATION_MAX + 1));
    double drift = input.drift / 256.0;
    if (span_intersection((Span[]){*a, *b}, 2, &shared))
        check_valid(shared);
    check_valid(span_widen(a, duration));
    CHECK(clock_within(a, b, duration, drift) == clock_within(b, a, duration, drift));
    if (moment_is_finite(b->start_lo) && moment_is_finite(b->end_hi)) {
        check_valid(clock_drifted(b->start_lo, b->end_hi, drift));
        check_valid(clock_drifted(b->end_hi, b->start_lo, drift));
        if (b->end_hi >= a->start_lo)
            check_valid(clock_transfer(a, &(Hop){b->end_hi, b->start_lo, duration, drift, drift}));
    }
    return 0;
}
