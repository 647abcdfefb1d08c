/* Chooses for each source how it is read. */
#include "pg/scan/intake.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/scan/moved_rows.h"
#include "pg/scan/parallel_read.h"
#include "pg/scan/progress.h"
#include "pg/scan/pruning.h"
#include "pg/types/numbers.h"

static void read_source(Load *load, const SourceScan *scan)
{
    QueryDesc *query = source_scan_start(scan);
    List *tables = source_scan_tables(query);
    ListCell *cell;
    if (!read_in_parallel(load, scan, tables)) {
        if (scan->is_mixed)
            intake_parts(load, scan, castNode(AppendState, query->planstate));
        else if (tables == NIL || !scan->is_direct)
            intake_plan(load, scan, query);
        else
            foreach (cell, tables)
                intake_table(load, scan, lfirst(cell), ALL_BLOCKS);
    }
    source_scan_end(query);
}

/* The plans hold their locks by now. */
static void push_snapshot_for(List *scans, IfRowsMoved if_rows_moved)
{
    Snapshot snapshot = GetActiveSnapshot();
    if (IsInParallelMode() || (if_rows_moved == ACT_AS_A_SELECT && IsolationUsesXactSnapshot())) {
        PushActiveSnapshot(snapshot);
        return;
    }
    PushCopiedSnapshot(GetLatestSnapshot());
    GetActiveSnapshot()->curcid = snapshot->curcid;
    ListCell *cell;
    foreach (cell, scans) {
        const SourceScan *scan = lfirst(cell);
        if (!plan_has_moved_rows(scan->plan, snapshot, GetActiveSnapshot()))
            continue;
        if (if_rows_moved == FAIL_TO_SERIALIZE)
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("source \"%s\" was altered while a monitor waited to read it",
                           get_rel_name(scan->source->relation)),
                    errhint("Nothing is lost. Try it again."));
        return;
    }
    PopActiveSnapshot();
    PushActiveSnapshot(snapshot);
}

void load_sources(Load *load, IfRowsMoved if_rows_moved)
{
    List *scans = NIL;
    ListCell *cell;
    progress_set_phase(PHASE_READING);
    FOR_EACH (source, load->binding->sources) {
        if (source->processes & load->selection->processes)
            scans = lappend(scans, source_scan_plan(load->binding, source, load->selection));
        else
            load->stamps.is_partial = true;
    }
    ErrorContextCallback callback = {error_context_stack, suggest_number_function};
    error_context_stack = &callback;
    push_snapshot_for(scans, if_rows_moved);
    foreach (cell, scans) {
        const SourceScan *scan = lfirst(cell);
        load->missed_rows |= scan->condition && selection_is_partial(load->selection);
        load->stamps.is_partial |=
            scan->condition && (scan->is_cheap || plan_prunes_children(scan->plan));
        read_source(load, scan);
    }
    error_context_stack = callback.previous;
    PopActiveSnapshot();
}
