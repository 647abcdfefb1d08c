#include "core/flow/slopes.h"

typedef struct Slopes {
    Tick turns_at; /* The program must run again here, even if no input has an entry. */
} Slopes;

void slopes_start(FlowCell *cell)
{
    Slopes *slopes = cell->own = cell->own ? cell->own : NEW(Slopes);
    slopes->turns_at = TICK_FUTURE;
}

static inline void set_still(Curve *curve, double value)
{
    curve->value = value;
    curve->motion.slope = 0;
    curve->motion.bend_count = 0;
}

static inline void read_leaf(const TrackReader *reader, Tick at, Curve *curve)
{
    const TrackSegment segment = reader_segment(reader);
    set_still(curve, segment.value.is_null ? NAN : word_as_number(segment.value.word));
    if (!segment.motion)
        return;
    curve->motion = *segment.motion;
    if (segment.from != at)
        curve_move_on(curve, segment_seconds(&segment, at));
}

static inline void negate(Curve *curve)
{
    curve->value = -curve->value;
    motion_scale(&curve->motion, -1);
}

static inline void add(Curve *a, const Curve *b, double sign, bool is_decimal)
{
    if (!motion_is_still(&a->motion) || !motion_is_still(&b->motion))
        a->value = sum_without_noise(a->value, sign * b->value);
    else if (is_decimal)
        decimal_add(a->value, sign * b->value, &a->value);
    else
        a->value += sign * b->value;
    motion_add(&a->motion, &b->motion, sign);
}

/* Returns -1, 0 or 1. Neither is NULL. */
static inline int compare(const Curve *a, const Curve *b, Duration *lasts)
{
    if (!isfinite(a->value) || !isfinite(b->value))
        return (a->value > b->value) - (a->value < b->value);
    Curve difference = *a;
    add(&difference, b, -1, false);
    return curve_side(&difference, lasts);
}

/* At most one factor moves, and a divisor never does. */
static inline void combine(const Instruction *step, Curve *a, const Curve *b, Duration *lasts)
{
    const bool has_null = isnan(a->value) || isnan(b->value);
    const double left = a->value;
    if (step->operation == GREATER_OF) {
        if (has_null ? isnan(left) : compare(a, b, lasts) < 0)
            *a = *b;
    } else if (has_null || (step->operation == DIVIDE && b->value == 0))
        set_still(a, NAN);
    else if (step->operation == COMPARE)
        set_still(a, step->argument >> (1 + compare(a, b, lasts)) & 1);
    else if (step->operation == DIVIDE) {
        a->value /= b->value;
        motion_scale(&a->motion, 1 / b->value);
    } else if (step->operation == MULTIPLY) {
        const bool is_left_still = motion_is_still(&a->motion);
        a->value *= b->value;
        if (is_left_still)
            a->motion = b->motion;
        if (!motion_is_still(&a->motion))
            motion_scale(&a->motion, is_left_still ? left : b->value);
    } else
        add(a, b, step->operation == SUBTRACT ? -1 : 1, step->operation == ADD_DECIMALS);
}

/* Leaves the result in `stack[0]`. Returns how long it lasts. */
static Duration run_program(const FlowCell *cell, Tick at, Curve *stack)
{
    Duration lasts = UNBOUNDED;
    Curve *top = stack - 1;
    FOR_EACH (step, cell->node->expression->program) {
        ASSERT(step->operation == PUSH_CONSTANT || step->operation == PUSH_NUMBER || top >= stack);
        if (step->operation == PUSH_CONSTANT)
            set_still(++top, step->constant);
        else if (step->operation == PUSH_NUMBER)
            read_leaf(&cell->readers[step->argument], at, ++top);
        else if (step->operation == ROUND_DECIMAL)
            top->value = decimal_round(top->value, top->value);
        else if (step->operation >= ADD) {
            ASSERT(top > stack);
            top--;
            combine(step, top, top + 1, &lasts);
        } else if (step->operation == NEGATE || curve_side(top, &lasts) < 0)
            negate(top);
        if (step->operation == TAKE_ABSOLUTE)
            top->value = fabs(top->value);
        if (!isfinite(top->value) || !isfinite(top->motion.slope))
            set_still(top, top->value);
    }
    ASSERT(top == stack);
    return lasts;
}

/* As any formula's signal, it has a sample where one of its signals has one, or where it jumps. */
static void put_curve(FlowCell *cell, Tick at, const Curve *curve, InputNews news)
{
    Track *track = &cell->track;
    const bool is_null = isnan(curve->value);
    bool is_jump = is_null != track->latest.is_null;
    if (is_null && !is_jump)
        return;
    if (!is_jump && news.has_jumped && track->entries.count > 0) {
        const TrackSegment before = segment_of(&LAST(track->entries), &LAST(track->motions));
        is_jump = sum_without_noise(word_as_number(segment_value_at(&before, at).word),
                                    -curve->value) != 0;
    }
    track_add_curve(track,
                    (TrackEntry){at, scalar_of_number(curve->value + 0.0).word, is_null,
                                 .is_sample = !is_null && (is_jump || news.is_sampled),
                                 .is_jump = is_jump},
                    &curve->motion);
}

void slopes_run(FlowCell *cell)
{
    const Extent extent = cell_extent_within_log(cell);
    const bool is_signal = cell->node->kind == FLOW_CURVE;
    Slopes *slopes = cell->own;
    Curve stack[MAX_PROGRAM_DEPTH];
    for (;;) {
        const Tick at = min64(min64(cell_next_entry(cell), slopes->turns_at),
                              is_signal && !cell->has_begun ? extent.first : TICK_FUTURE);
        if (at >= extent.frontier)
            break;
        const InputNews news = cell_take_tick(cell, at);
        if (is_signal && at < extent.first)
            continue;
        cell->has_begun = true;
        slopes->turns_at = tick_add(tick_without_epsilon(at), run_program(cell, at, stack));
        if (is_signal)
            put_curve(cell, at, &stack[0], news);
        else
            track_change(&cell->track, at, (Scalar){stack[0].value == 1, isnan(stack[0].value)});
    }
    cell->track.extent = extent;
    cell->track.extent.sure_from = tick_add(extent.sure_from, 1);
}

void slopes_code(ShapeCodec *shapes, FlowCell *cell)
{
    Slopes *slopes = cell->own;
    slopes->turns_at = shape_code_time(shapes, slopes->turns_at);
}
