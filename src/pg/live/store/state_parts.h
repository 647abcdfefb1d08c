/*
 * A large state is stored in parts (predrel._state_part), and its row has only their numbers. The
 * parts end where their content says, so a change at one place leaves the others as they are.
 */
#pragma once

#include "pg/common/own_table.h"

#include "core/base/codec.h"

typedef struct StatePart {
    int64 number;
    const uint8 *bytes;
    int size;
    ItemPointerData place;
    bool is_kept;
} StatePart;

typedef struct StateParts {
    int32 monitor;
    const char *identity;
    VECTOR(StatePart) stored;
} StateParts;

/* The whole state, given what its row has. `parts` needs its first two fields. */
const bytea *state_parts_read(StateParts *parts, const bytea *stored);
/* Stores the parts that are new, and deletes those that are left over. Returns what the row is to
 * have. An empty state has no parts. */
const bytea *state_parts_write(StateParts *parts, const Bytes *state);
