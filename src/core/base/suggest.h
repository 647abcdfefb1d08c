/* "Did you mean": the closest of the names offered, if one is close enough. */
#pragma once

#include <string.h>

#include "core/base/host.h"

#define SUGGEST_MAX_LENGTH 200

typedef struct Suggestion {
    const char *wanted;
    const char *best;
    int distance;
} Suggestion;

static inline void suggestion_offer(Suggestion *suggestion, const char *name)
{
    size_t length = strlen(suggestion->wanted);
    if (length > SUGGEST_MAX_LENGTH || strlen(name) > SUGGEST_MAX_LENGTH)
        return;
    int distance = host_name_distance(host_fold_case(suggestion->wanted), host_fold_case(name));
    int allowed = length < 2 ? 0 : length < 3 ? 1 : length < 9 ? 2 : 3;
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

static inline const char *suggestion_hint(const Suggestion *suggestion, const char *otherwise)
{
    return suggestion->best ? host_format("Did you mean \"%s\"?", suggestion->best) : otherwise;
}
