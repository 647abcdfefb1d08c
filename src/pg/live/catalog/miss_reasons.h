/* The reasons for which a monitor can be stale, and what each one means for a refresh. */
#pragma once

#include "postgres.h"

/* What a reason says about the stored rows. A refresh uses this to decide which ones it can keep.
 */
typedef enum MissEffect {
    EFFECT_LASTING = 1 << 0,        /* The stored rows can be wrong from the miss's stamp on. */
    EFFECT_SOURCE_ALTERED = 1 << 1, /* A source has changed without a write to its rows. */
    EFFECT_ROW_WITHDRAWN = 1 << 2,  /* The monitor has used a row that is gone from a live table. */
    EFFECT_ROW_UNUSED = 1 << 3,     /* A source has a row that the monitor has not used. */
    EFFECT_ROW_CHANGED = 1 << 4,    /* The monitor has used another version of that row. */
} MissEffect;

/* Each row has the constant, the name that predrel.missed shows, and the effects. */
#define MISS_REASONS(ROW)                                                                          \
    ROW(MISS_LATE, "late", EFFECT_LASTING | EFFECT_ROW_UNUSED)                                     \
    ROW(MISS_FUTURE, "future", EFFECT_LASTING)                                                     \
    ROW(MISS_ERROR, "error", EFFECT_LASTING)                                                       \
    ROW(MISS_UPDATED, "updated", EFFECT_LASTING | EFFECT_ROW_UNUSED | EFFECT_ROW_CHANGED)          \
    ROW(MISS_ALTERED, "altered", EFFECT_LASTING | EFFECT_SOURCE_ALTERED)                           \
    ROW(MISS_UNREADABLE, "unreadable", 0)                                                          \
    ROW(MISS_WITHDRAWN, "withdrawn",                                                               \
        EFFECT_LASTING | EFFECT_SOURCE_ALTERED | EFFECT_ROW_WITHDRAWN)                             \
    ROW(MISS_LIMIT, "limit", EFFECT_LASTING)                                                       \
    ROW(MISS_SPEC_EDITED, "spec edited", EFFECT_LASTING)                                           \
    ROW(MISS_BROKEN, "monitor broken", EFFECT_LASTING)

#define MISS_CONSTANT(constant, name, effects) constant,
typedef enum MissReason { MISS_NONE, MISS_REASONS(MISS_CONSTANT) MISS_REASON_COUNT } MissReason;

const char *miss_reason_name(MissReason reason);
/* Returns the names of the reasons that have the effect, as a text[]. */
Datum miss_reasons_with(MissEffect effect);
