/* Tells which old and new solutions of one key are the same episode. */
#pragma once

#include "core/pattern/pattern.h"

typedef struct Episode {
    const Span **spans; /* by slot; NULL for an empty one */
    const char **ids;
    bool is_ongoing;
    bool is_recent; /* a new one that began after all that was known of the old ones */
    struct Episode *partner;
    void *row; /* the host's */
} Episode;

typedef VECTOR(Episode) Episodes;

/*
 * Both lists are in detect's order. Two are one episode if each required slot of the one equals,
 * shares time with, or has the same id as that of the other. Those that differ only in how long
 * they are known to last pair first, then ongoing ones, then the rest. Recent ones come last, or
 * they would take the id of an alarm that ended just before them.
 */
void episodes_pair(const Pattern *pattern, Episodes *old, Episodes *new);
/* Whether they have the same starts, known ends and ids. */
bool episodes_are_alike(const Pattern *pattern, const Episode *a, const Episode *b);
