/* What logic implies about how far apart endpoints can be. An instant's epsilon is ignored. */
#pragma once

#include "core/pattern/logic.h"

typedef struct Network {
    int size;
    Duration *bounds; /* [left * size + right]: left - right is at most this */
} Network;

/*
 * Where a target interval can lie, seen from the start [0] and the end [1] of a source.
 * UNBOUNDED also marks a bound that the other one makes redundant.
 */
typedef struct Reach {
    Duration end_back[2];    /* the target ends at most this long before */
    Duration start_back[2];  /* it starts at most this long before */
    Duration start_ahead[2]; /* it starts at most this long after */
} Reach;

/* Any candidate has end_hi >= min_end, start_hi >= min_start and start_lo <= max_start. */
typedef struct Window {
    Moment min_end;
    Moment min_start;
    Moment max_start;
} Window;

#define WINDOW_ALL ((Window){MOMENT_PAST, MOMENT_PAST, MOMENT_FUTURE})

__attribute__((always_inline)) static inline void window_narrow(Window *window, const Reach *reach,
                                                                const Span *source)
{
    if (reach->end_back[0] != UNBOUNDED)
        window->min_end = max64(window->min_end, moment_add(source->start_lo, -reach->end_back[0]));
    if (reach->end_back[1] != UNBOUNDED)
        window->min_end = max64(window->min_end, moment_add(source->end_lo, -reach->end_back[1]));
    if (reach->start_back[0] != UNBOUNDED)
        window->min_start =
            max64(window->min_start, moment_add(source->start_lo, -reach->start_back[0]));
    if (reach->start_back[1] != UNBOUNDED)
        window->min_start =
            max64(window->min_start, moment_add(source->end_lo, -reach->start_back[1]));
    if (reach->start_ahead[0] != UNBOUNDED)
        window->max_start =
            min64(window->max_start, moment_add(source->start_hi, reach->start_ahead[0]));
    if (reach->start_ahead[1] != UNBOUNDED)
        window->max_start =
            min64(window->max_start, moment_add(source->end_hi, reach->start_ahead[1]));
}

static inline Window window_from(const Reach *reach, const Span *source)
{
    Window window = WINDOW_ALL;
    window_narrow(&window, reach, source);
    return window;
}

/* How long before the source's start the target can end. */
static inline Duration reach_back(const Reach *reach)
{
    return min64(reach->end_back[0], reach->end_back[1]);
}

/* How long after the source's end the target can start. */
static inline Duration reach_ahead(const Reach *reach)
{
    return min64(reach->start_ahead[0], reach->start_ahead[1]);
}

Network network_new(int slot_count);
/* The network of logic over slots 0 and 1 alone. */
Network network_of_pair(const Logic *logic);
/* Adds what a pair's network says about the slots of two operands. */
void network_add_pair(Network *network, const Network *pair, Operand a, Operand b);
/* Adds all that follows. False if the bounds contradict each other. */
bool network_close(Network *network);
Reach network_reach(const Network *network, int target, int source);
