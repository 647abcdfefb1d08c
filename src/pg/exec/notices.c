#include "pg/exec/notices.h"

#include "pg/exec/odd_stamps.h"

bool warn_of_clash(const PatternPlan *plan)
{
    if (plan->clash)
        ereport(WARNING, errcode(ERRCODE_WARNING), errmsg("the pattern can never hold"),
                errdetail("%s", plan->clash), errhint("Loosen or remove one of these."));
    return plan->clash != NULL;
}

static void warn_of_empty_process(const KeyCursor *cursor, int process)
{
    const char *near_name = cursor->near_names[process];
    ereport(
        WARNING, errcode(ERRCODE_WARNING),
        errmsg("process \"%s\" has no rows", spec_process(cursor->request->spec, process)->name),
        near_name ? errhint("Did you mean \"%s\"?", near_name)
        : cursor->request->spec->query
            ? errhint("No row of the query has this name in its column \"process\".")
            : errhint("Check its source and its filter."));
}

void give_notices(const KeyCursor *cursor)
{
    StringInfoData by_process;
    int64 skipped = 0;
    bool has_as_of = cursor->request->as_of != MOMENT_FUTURE;
    initStringInfo(&by_process);
    FOR_SLOTS (process, cursor->request->processes) {
        const RowCounts *counts = &cursor->tally.counts[process];
        if (counts->skipped > 0)
            appendStringInfo(&by_process, "%s\"%s\" " INT64_FORMAT, skipped > 0 ? ", " : "",
                             spec_process(cursor->request->spec, (int)process)->name,
                             counts->skipped);
        skipped += counts->skipped;
        if (counts->kept + counts->skipped + counts->cut == 0 && cursor->tally.saw_all_rows)
            warn_of_empty_process(cursor, (int)process);
    }
    warn_of_repeated_times(cursor->request->spec, &cursor->tally.stamps);
    if (skipped > 0)
        ereport(NOTICE,
                errmsg("skipped " INT64_FORMAT " %s with a NULL stamp, key or holds", skipped,
                       skipped == 1 ? "row" : "rows"),
                errdetail("By process: %s.", by_process.data));
    if (cursor->tally.conflicts)
        ereport(NOTICE,
                errmsg("process \"%s\" has readings that disagree at the same time, and the true "
                       "ones count",
                       spec_process(cursor->request->spec, __builtin_ctzll(cursor->tally.conflicts))
                           ->name),
                errhint("Give it an id that grows with each reading: then the last one counts."));
    if (cursor->tally.gave_up)
        ereport(
            WARNING, errcode(ERRCODE_WARNING),
            errmsg("some candidates count as maybe, since %d steps did not decide them",
                   SOLVER_MAX_STEPS),
            errhint("Smaller sets of relations, or narrower clock errors, are decided sooner."));
    if (!cursor->tally.left_undecided || cursor->request->search.maybe)
        return;
    if (cursor->tally.age == LOG_CURRENT)
        ereport(NOTICE,
                errmsg("some solutions are undecided, because rows to come can still change them"),
                errhint("Use maybe => true to see them, or ended => true if no rows will come."));
    else
        ereport(
            NOTICE,
            errmsg("some solutions are undecided, because %s",
                   has_as_of ? "rows after as_of can still change them"
                             : "intervals are still ongoing"),
            errhint("Use %sas_of to say how far the log is complete, or maybe => true to see them.",
                    has_as_of ? "a later " : ""));
}
