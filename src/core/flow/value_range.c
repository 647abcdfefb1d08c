#include "core/flow/value_range.h"

#define RELATIVE_ROUNDING 1e-13

static double magnitude_of(ValueRange range)
{
    return fmax(fabs(range.low), fabs(range.high));
}

static ValueRange widened(ValueRange range, double magnitude)
{
    const double error = magnitude * RELATIVE_ROUNDING;
    return range_has_numbers(range)
               ? (ValueRange){range.low - error, range.high + error, range.may_be_null}
               : range;
}

ValueRange range_with_rounding(ValueRange range)
{
    return widened(range, magnitude_of(range));
}

static ValueRange truths(bool may_be_false, bool may_be_true, bool may_be_null)
{
    return (ValueRange){may_be_false ? 0 : 1, may_be_true ? 1 : 0, may_be_null};
}

static ValueRange negation(ValueRange truth)
{
    return truths(range_has(truth, 1), range_has(truth, 0), truth.may_be_null);
}

static ValueRange conjunction(ValueRange a, ValueRange b)
{
    const bool a_may_hold = range_has(a, 1);
    const bool b_may_hold = range_has(b, 1);
    return truths(range_has(a, 0) || range_has(b, 0), a_may_hold && b_may_hold,
                  (a.may_be_null && (b_may_hold || b.may_be_null)) ||
                      (b.may_be_null && a_may_hold));
}

static ValueRange comparison(ValueRange a, ValueRange b, int accepted)
{
    const int possible = (a.low < b.high ? ACCEPTS_LESS : 0) |
                         (a.low <= b.high && b.low <= a.high ? ACCEPTS_EQUAL : 0) |
                         (a.high > b.low ? ACCEPTS_GREATER : 0);
    return truths(possible & ~accepted, possible & accepted, false);
}

static ValueRange corners(double a, double b, double c, double d)
{
    return (ValueRange){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d)), false};
}

/* Rounding keeps the order of numbers, so the bounds of the operands give those of the result. */
static ValueRange combine_numbers(const Instruction *step, ValueRange a, ValueRange b)
{
    const ValueRange sum = {a.low + b.low, a.high + b.high, false};
    switch (step->operation) {
    case ADD:
        return sum;
    case ADD_DECIMALS:
        return widened(sum, fmax(magnitude_of(a), magnitude_of(b)));
    case SUBTRACT:
        return (ValueRange){a.low - b.high, a.high - b.low, false};
    case MULTIPLY:
        return corners(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
    case DIVIDE:
        return range_has(b, 0)
                   ? (ValueRange){-INFINITY, INFINITY, true}
                   : corners(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
    default:
        return comparison(a, b, step->argument);
    }
}

static ValueRange combine(const Instruction *step, ValueRange a, ValueRange b)
{
    if (step->operation == GREATER_OF)
        return range_hull(a, b);
    if (step->operation == LOGICAL_AND)
        return conjunction(a, b);
    if (step->operation == LOGICAL_OR)
        return negation(conjunction(negation(a), negation(b)));
    ValueRange result =
        range_has_numbers(a) && range_has_numbers(b) ? combine_numbers(step, a, b) : EMPTY_RANGE;
    result.may_be_null |= a.may_be_null || b.may_be_null;
    return result;
}

static ValueRange transform(Operation operation, ValueRange a)
{
    if (operation == TEST_NULL)
        return truths(range_has_numbers(a), a.may_be_null, false);
    if (!range_has_numbers(a))
        return a;
    switch (operation) {
    case NEGATE:
        return (ValueRange){-a.high, -a.low, a.may_be_null};
    case TAKE_ABSOLUTE:
        return (ValueRange){range_has(a, 0) ? 0 : fmin(fabs(a.low), fabs(a.high)), magnitude_of(a),
                            a.may_be_null};
    case REQUIRE_SMALL:
        return magnitude_of(a) < SMALL_LIMIT ? a : (ValueRange){-INFINITY, INFINITY, true};
    case ROUND_DECIMAL:
        return range_with_rounding(a);
    default:
        return negation(a);
    }
}

bool expression_range(const Expression *expression, const ValueRange *leaves, ValueRange *result)
{
    ValueRange stack[MAX_PROGRAM_DEPTH + 1];
    ValueRange top = EMPTY_RANGE;
    int depth = 0;
    FOR_EACH (step, expression->program) {
        if (step->operation <= PUSH_INTEGER) {
            stack[depth++] = top;
            top = step->operation == PUSH_CONSTANT ? range_of(step->constant)
                                                   : leaves[step->argument];
        } else if (step->operation < ADD)
            top = transform(step->operation, top);
        else if (depth > 1)
            top = combine(step, stack[--depth], top);
        if (range_has_numbers(top) && !isfinite(top.high - top.low))
            return false;
    }
    *result = top;
    return depth == 1;
}
