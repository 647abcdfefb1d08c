/* The plan for one pass over one source, for all of its processes. */
#pragma once

#include "pg/scan/selection.h"

#include "executor/execdesc.h"

typedef struct SourceScan {
    const Source *source;
    SlotSet processes;
    List *columns;
    Expressions *expressions; /* over those columns */
    Node *condition;          /* NULL unless it pays to push it down */
    PlannedStmt *plan;
    bool is_parallel_safe;
    bool is_direct;    /* its tables' pages can be read without the executor */
    bool is_mixed;     /* It appends parts, of which some may be read so. */
    bool only_filters; /* the plan drops no row that the filters would take */
    bool is_cheap; /* it costs far less than reading the whole source, or the source is remote */
} SourceScan;

SourceScan *source_scan_plan(const Binding *binding, const Source *source,
                             const Selection *selection);

/* Checks privileges and prunes partitions. With the active snapshot. */
QueryDesc *source_scan_start(const SourceScan *scan);
/* If the plan only reads heap tables one after another, its PlanState for each. Otherwise NIL. */
List *source_scan_tables(const QueryDesc *query);
/* Whether the pages of this part of a mixed scan can be read without the executor. */
bool part_is_direct(PlanState *part);
bool plan_is_all_local(const PlannedStmt *plan);
/* The sequential scan at the bottom of one of those. */
ScanState *table_scan_of(PlanState *table);
void source_scan_end(QueryDesc *query);

DestReceiver receiver_for(bool (*receive)(TupleTableSlot *slot, DestReceiver *self));
