/* A number that moves between two entries of its track. Time is in seconds after the first of them.
 */
#pragma once

#include <math.h>

#include "core/time/moment.h"

/* Each moving mean in a formula can add a bend. */
#define MAX_BENDS 4

/* It adds size * t / (1 + rate * t). A mean moves so while its stretch of time grows or shrinks. */
typedef struct Bend {
    double size;
    double rate;
} Bend;

typedef struct Motion {
    double slope;
    int bend_count;
    Bend bends[MAX_BENDS];
} Motion;

/* A value of NaN stands for NULL. */
typedef struct Curve {
    double value;
    Motion motion;
} Curve;

static inline bool motion_is_still(const Motion *motion)
{
    return motion->slope == 0 && motion->bend_count == 0;
}

/* Returns how far it has moved by then. */
static inline double motion_distance(const Motion *motion, double seconds)
{
    double distance = motion->slope == 0 ? 0 : motion->slope * seconds;
    for (int i = 0; i < motion->bend_count; i++)
        distance += motion->bends[i].size * seconds / (1 + motion->bends[i].rate * seconds);
    return distance;
}

/* Returns the mean of that distance up to then. */
double motion_mean_distance(const Motion *motion, double seconds);
/* Makes the curve begin so much later. */
void curve_move_on(Curve *curve, double seconds);
/* Adds `sign` times the other curve, but not its value. What only rounding would leave is 0. */
void motion_add(Motion *motion, const Motion *other, double sign);
void motion_scale(Motion *motion, double factor);
/*
 * Returns -1, 0 or 1 for the side of 0 on which the curve lies just after its beginning. Lowers
 * `lasts` to the time after which it crosses, rounded to a microsecond.
 */
int curve_side(const Curve *curve, Duration *lasts);

/* Two numbers that move can be meant to be equal, and differ by this share of their size. */
static inline double sum_without_noise(double a, double b)
{
    const double sum = a + b;
    return fabs(sum) <= fabs(a) * 0x1p-50 && isfinite(sum) ? 0 : sum;
}
