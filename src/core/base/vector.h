/* Growable arrays. A zeroed vector is empty. */
#pragma once

#include <limits.h>
#include <string.h>

#include "core/base/host.h"

#define VECTOR(Type)                                                                               \
    struct {                                                                                       \
        Type *items;                                                                               \
        int count;                                                                                 \
        int capacity;                                                                              \
    }

static inline void *vector_grow(void *items, int *capacity, int64_t needed, size_t item_size)
{
    if (needed > INT_MAX / 2)
        RAISE(FAULT_LIMIT, "too many items to keep in memory at once",
              .hint = "Bound the pattern with gap or within, so that old intervals can go.");
    int64_t doubled = *capacity < 4 ? 4 : (int64_t)*capacity * 2;
    *capacity = (int)(doubled > needed ? doubled : needed);
    return host_resize(items, (size_t)*capacity * item_size);
}

/* Afterwards, `items` is never NULL. */
#define RESERVE(vector, needed)                                                                    \
    ((needed) > (vector).capacity || !(vector).items                                               \
         ? (void)((vector).items = vector_grow((vector).items, &(vector).capacity, (needed),       \
                                               sizeof(__typeof__(*(vector).items))))               \
         : (void)0)

/* Evaluates to the new, uninitialised last item. */
#define PUSH(vector) (*(RESERVE(vector, (vector).count + 1), &(vector).items[(vector).count++]))
#define LAST(vector) ((vector).items[(vector).count - 1])

#define FOR_EACH(item, vector)                                                                     \
    for (__typeof__(*(vector).items) *(item) = (vector).items;                                     \
         (item) && (item) < (vector).items + (vector).count; (item)++)

#define NEW(Type) ((Type *)host_alloc(sizeof(Type)))
#define NEW_ARRAY(Type, count) ((Type *)host_alloc(sizeof(Type) * (size_t)(count)))
#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
