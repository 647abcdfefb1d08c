/* What a rebuild knows of the rows that have been purged from its sources. */
#pragma once

#include "pg/monitor/apply_keys.h"
#include "pg/scan/pieces.h"

#include "core/drive/purged_past.h"

/* An interval of a live row, whose first source row is gone. */
typedef struct Relic {
    const char *identity; /* of the key */
    int process;
    Span span;
    const char *id;
} Relic;

/* How far the monitor's own past can be trusted. */
typedef struct Recollection {
    bool is_valid; /* the old state and solutions are those of the same spec, on the same rows */
    Moment withdrawn_from; /* rows that are gone from here on were withdrawn by another monitor, not
                              purged */
} Recollection;

typedef struct Retention {
    const Monitor *monitor;
    Recollection recollection;
    Moment advanced;
    PurgedPast past;
    Moment kept_before;   /* solutions that start earlier can rest on rows that are gone */
    VECTOR(Relic) relics; /* by identity */
    LiveDriver *old;
} Retention;

/* Compares the rows that are there with those that the monitor has had. The first three fields must
 * be set. */
void retention_survey(Retention *retention, Pieces *pieces);
/* Begins the applier's key anew, from what its old state and solutions know of purged rows.
 * Returns whether they know of any. */
bool retention_begin_key(Retention *retention, Applier *applier, const bytea *old_state);
