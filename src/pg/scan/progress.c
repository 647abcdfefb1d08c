/*
 * Extensions cannot add a progress command, but the backend's status has counters to spare: no
 * built-in command uses the last three. So this needs no shared memory of its own.
 */
#include "pg/scan/progress.h"

#include "catalog/pg_authid.h"
#include "pgstat.h"

#include "pg/common/result.h"
#include "pg/types/datums.h"

enum { COUNTER_PHASE = PGSTAT_NUM_PROGRESS_PARAM - 3, COUNTER_ROWS, COUNTER_SOLUTIONS };

#define PHASE_BITS 8

static int depth = 0;
static Progress shown;

/* The counters outlive a backend that is killed, so the phase carries the process id. */
void progress_set_phase(Phase phase)
{
    if (depth != 1)
        return;
    shown.phase = phase;
    pgstat_progress_update_param(COUNTER_PHASE, (int64)MyProcPid << PHASE_BITS | phase);
}

void progress_add_rows(int64 count)
{
    pgstat_progress_update_param(COUNTER_ROWS, shown.rows += count);
}

void progress_add_solutions(int64 count)
{
    if (depth == 1)
        pgstat_progress_update_param(COUNTER_SOLUTIONS, shown.solutions += count);
}

void progress_resume(Progress *progress, const Spec *spec, void (*work)(void *context),
                     void *context)
{
    if (++depth == 1) {
        progress_add_rows(progress->rows - shown.rows);
        progress_add_solutions(progress->solutions - shown.solutions);
        progress_set_phase(progress->phase);
    }
    PG_TRY();
    {
        spec_run(spec, work, context);
    }
    PG_FINALLY();
    {
        *progress = shown;
        progress_set_phase(PHASE_IDLE);
        depth--;
    }
    PG_END_TRY();
}

void progress_run(const Spec *spec, void (*work)(void *context), void *context)
{
    progress_resume(&(Progress){PHASE_IDLE}, spec, work, context);
}

SQL_FUNCTION(progress_list)
{
    static const char *const names[] = {[PHASE_READING] = "reading",
                                        [PHASE_WAITING] = "waiting for shards",
                                        [PHASE_DETECTING] = "detecting"};
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 1; i <= pgstat_fetch_stat_numbackends(); i++) {
        const PgBackendStatus *backend = &pgstat_get_local_beentry_by_index(i)->backendStatus;
        const int64 *counters = backend->st_progress_param;
        int64 phase = counters[COUNTER_PHASE] - ((int64)backend->st_procpid << PHASE_BITS);
        if (phase <= PHASE_IDLE || phase > PHASE_DETECTING ||
            !(has_privs_of_role(GetUserId(), backend->st_userid) ||
              has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)))
            continue;
        RESULT_PUT(fcinfo, {Int32GetDatum(backend->st_procpid)}, nullable_text(names[phase]),
                   {Int64GetDatum(counters[COUNTER_ROWS])},
                   {Int64GetDatum(counters[COUNTER_SOLUTIONS])});
    }
    return (Datum)0;
}
