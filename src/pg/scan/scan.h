/* One pass over one source, through the rewriter and the executor, for all of its processes. */
#pragma once

#include "pg/scan/selection.h"

typedef struct SourceScan {
    const Source *source;
    SlotSet processes;
    List *columns;
    Expressions *expressions; /* over those columns */
    Node *condition;          /* NULL unless it pays to push it down */
    PlannedStmt *plan;
    bool is_parallel_safe;
    bool is_cheap; /* it costs far less than reading the whole source, or the source is remote */
} SourceScan;

SourceScan *source_scan_plan(const Binding *binding, const Source *source,
                             const Selection *selection);
/* The same scan, for blocks `first` to `end` - 1 of a plain table. */
PlannedStmt *source_scan_plan_blocks(const SourceScan *scan, BlockNumber first, BlockNumber end);
/* With the active snapshot. */
void source_scan_run(PlannedStmt *plan, DestReceiver *receiver);

DestReceiver receiver_for(bool (*receive)(TupleTableSlot *slot, DestReceiver *self));
