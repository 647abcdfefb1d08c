#include "core/flow/curve.h"

#include "core/base/host.h"

#define MAX_DEGREE (MAX_BENDS + 1)
/* A crossing before the first of these rounds to the beginning. One after the second never comes.
 */
#define EARLIEST_CROSSING 0.5e-6
#define LATEST_CROSSING 1e12
/* The series is more exact than the logarithm while a bend has grown by less than this. */
#define SLIGHT_BEND 1e-4

double motion_mean_distance(const Motion *motion, double seconds)
{
    double mean = motion->slope * seconds / 2;
    for (int i = 0; i < motion->bend_count; i++) {
        const double growth = motion->bends[i].rate * seconds;
        mean += motion->bends[i].size * seconds *
                (fabs(growth) < SLIGHT_BEND ? 0.5 - growth / 3 + growth * growth / 4
                                            : (growth - log1p(growth)) / (growth * growth));
    }
    return mean;
}

void curve_move_on(Curve *curve, double seconds)
{
    curve->value += motion_distance(&curve->motion, seconds);
    for (int i = 0; i < curve->motion.bend_count; i++) {
        Bend *bend = &curve->motion.bends[i];
        const double growth = 1 + bend->rate * seconds;
        *bend = (Bend){bend->size / (growth * growth), bend->rate / growth};
    }
}

static void add_bend(Motion *motion, Bend added)
{
    int place = 0;
    while (place < motion->bend_count &&
           sum_without_noise(motion->bends[place].rate, -added.rate) != 0)
        place++;
    if (place == motion->bend_count) {
        ASSERT(place < MAX_BENDS);
        motion->bends[motion->bend_count++] = added;
    } else if ((motion->bends[place].size =
                    sum_without_noise(motion->bends[place].size, added.size)) == 0)
        motion->bends[place] = motion->bends[--motion->bend_count];
}

void motion_add(Motion *motion, const Motion *other, double sign)
{
    motion->slope = sum_without_noise(motion->slope, sign * other->slope);
    for (int i = 0; i < other->bend_count; i++)
        add_bend(motion, (Bend){sign * other->bends[i].size, other->bends[i].rate});
}

void motion_scale(Motion *motion, double factor)
{
    motion->slope *= factor;
    motion->bend_count = factor == 0 ? 0 : motion->bend_count;
    for (int i = 0; i < motion->bend_count; i++)
        motion->bends[i].size *= factor;
}

typedef struct Polynomial {
    int degree;
    double factors[MAX_DEGREE + 1]; /* These go by power. */
} Polynomial;

static double value_of(const Polynomial *polynomial, double at)
{
    double value = 0;
    for (int power = polynomial->degree; power >= 0; power--)
        value = value * at + polynomial->factors[power];
    return value;
}

static void multiply_by_growth(Polynomial *polynomial, double rate)
{
    polynomial->factors[++polynomial->degree] = 0;
    for (int power = polynomial->degree; power > 0; power--)
        polynomial->factors[power] += rate * polynomial->factors[power - 1];
}

/* The denominators of the bends are positive while the curve lasts, so this has the curve's sign.
 */
static Polynomial numerator_of(const Curve *curve)
{
    Polynomial numerator = {1, {curve->value, curve->motion.slope}};
    Polynomial denominator = {0, {1}};
    for (int i = 0; i < curve->motion.bend_count; i++) {
        const Bend *bend = &curve->motion.bends[i];
        multiply_by_growth(&numerator, bend->rate);
        for (int power = 0; power <= denominator.degree; power++)
            numerator.factors[power + 1] = sum_without_noise(
                numerator.factors[power + 1], bend->size * denominator.factors[power]);
        multiply_by_growth(&denominator, bend->rate);
    }
    while (numerator.degree > 0 && numerator.factors[numerator.degree] == 0)
        numerator.degree--;
    return numerator;
}

static double root_between(const Polynomial *polynomial, double low, double high)
{
    const bool is_negative_first = value_of(polynomial, low) < 0;
    for (;;) {
        const double middle = high > 4 * low ? sqrt(low * high) : (low + high) / 2;
        if (middle <= low || middle >= high)
            return high;
        *((value_of(polynomial, middle) < 0) == is_negative_first ? &low : &high) = middle;
    }
}

/* Finds the times at which it changes its sign, in order. Between two turns there is at most one.
 */
static int find_crossings(const Polynomial *polynomial, double *crossings)
{
    Polynomial derivative = {.degree = polynomial->degree - 1};
    double turns[MAX_DEGREE + 1];
    double from = EARLIEST_CROSSING;
    int count = 0;
    if (polynomial->degree <= 1) {
        crossings[0] =
            polynomial->degree == 1 ? -polynomial->factors[0] / polynomial->factors[1] : 0;
        return crossings[0] >= EARLIEST_CROSSING && crossings[0] < LATEST_CROSSING;
    }
    for (int power = 1; power <= polynomial->degree; power++)
        derivative.factors[power - 1] = power * polynomial->factors[power];
    const int turn_count = find_crossings(&derivative, turns);
    turns[turn_count] = LATEST_CROSSING;
    for (int i = 0; i <= turn_count; from = turns[i++])
        if ((value_of(polynomial, from) < 0) != (value_of(polynomial, turns[i]) < 0))
            crossings[count++] = root_between(polynomial, from, turns[i]);
    return count;
}

int curve_side(const Curve *curve, Duration *lasts)
{
    double crossings[MAX_DEGREE + 1];
    if (motion_is_still(&curve->motion) || !isfinite(curve->value))
        return (curve->value > 0) - (curve->value < 0);
    const Polynomial numerator = numerator_of(curve);
    const bool crosses = find_crossings(&numerator, crossings) > 0;
    if (crosses)
        *lasts = min64(*lasts, max64(1, (Duration)(crossings[0] * 1e6 + 0.5)));
    const double value = value_of(&numerator, crosses ? (EARLIEST_CROSSING + crossings[0]) / 2 : 1);
    return (value > 0) - (value < 0);
}
