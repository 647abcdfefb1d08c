/* What a rebuild knows of the rows that have been purged from its sources. */
#pragma once

#include "pg/live/repair/applier.h"
#include "pg/scan/pieces.h"

#include "core/live/purged_past.h"

/* An interval of a live row, whose first source row is gone. */
typedef struct Relic {
    const char *identity; /* of the key */
    int process;
    Span span;
    const char *id;
    const char *label;
    bool is_recalled;
} Relic;

/* What a refresh notes of the monitor before it forgets why that was stale. */
typedef struct Recollection {
    bool is_valid;  /* the old state and solutions are those of the same spec, on the same rows */
    bool is_edited; /* It was maintained, and its spec has been edited since. */
    const Monitor *unedited; /* if the spec was edited, and the old one still compiles */
    Moment withdrawn_from;   /* from here on, rows were withdrawn by another monitor, not purged */
    Moment horizon;          /* or MOMENT_FUTURE */
    Datum missed;            /* a tstzmultirange of the starts of late and updated rows, or 0 */
    Datum updated;           /* likewise, of the latter */
    Moment whole_before;     /* a maintained monitor's checkpoints before this have all rows */
    bool saw_its_purges;     /* it was maintained, and no row has gone behind its back */
} Recollection;

typedef struct Retention {
    const Monitor *monitor;
    Recollection recollection;
    Moment advanced;
    PurgedPast past;
    Moment kept_before;   /* solutions that start earlier can rest on rows that are gone */
    Moment emptied_at;    /* the horizon when a refresh last found no rows, or MOMENT_FUTURE */
    VECTOR(Relic) relics; /* by identity */
    LiveDriver *old;
} Retention;

/* `types` are those that the spec has now. */
Recollection recollect(const Monitor *monitor, Datum types);
/* Compares the rows with those that the monitor has had. It needs the first three fields. */
void retention_survey(Retention *retention, Pieces *pieces);
/* After a purge: a maintained monitor can repair nothing before this, since it keeps solutions
 * whose rows are gone. */
Moment retention_purged_before(const Retention *retention);
/* The rows that are there now are all that the monitor has ever had. */
void retention_forget(const Monitor *monitor);
/* Begins the applier's key anew, from what its old state and solutions know of purged rows.
 * Returns whether they know of any. */
bool retention_begin_key(Retention *retention, Applier *applier, const bytea *old_state);
/* A text[] of the keys whose relics were put back, with '' for none. */
Datum retention_recalled_keys(const Retention *retention);
/* Whether a solution that the monitor did not have may be there only because rows are gone. */
bool retention_doubts(const Retention *retention, const Solution *solution);
