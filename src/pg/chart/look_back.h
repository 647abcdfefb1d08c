/* What `since` would spare a spec, found by asking the code that cuts and plans its scans. */
#pragma once

#include "pg/exec/key_cursor.h"

typedef struct LookBack {
    const char *finding;
    VECTOR(const char *) read_whole; /* the sources that no window narrows, bounded though it is */
} LookBack;

/* Under the spec's settings. */
LookBack look_back_of(const KeyCursor *cursor);
