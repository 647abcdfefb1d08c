#include "pg/common/timescale.h"

#include "pg/live/catalog/watched.h"
#include "pg/live/watch/bulk_delete.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "pg/types/datums.h"

static ExecutorStart_hook_type next_hook;

SQL_EXPRESSION(predrel_load_library, Bool, true)

static bool has_monitor_of_deletions(Oid table)
{
    Relation relation = RelationIdGetRelation(table);
    const bool found = acting_trigger(relation, "move");
    RelationClose(relation);
    return found;
}

static void start_executor(QueryDesc *query, int flags)
{
    const PlannedStmt *plan = query->plannedstmt;
    ListCell *cell;
    foreach (cell,
             plan->commandType == CMD_DELETE || plan->hasModifyingCTE ? plan->resultRelations : NIL)
        if (has_monitor_of_deletions(rt_fetch(lfirst_int(cell), plan->rtable)->relid)) {
            timescale_lift_decompression_limit();
            break;
        }
    (next_hook ? next_hook : standard_ExecutorStart)(query, flags);
}

void bulk_delete_install(void)
{
    next_hook = ExecutorStart_hook;
    ExecutorStart_hook = start_executor;
}
