#include "pg/scan/pruning.h"

#include "catalog/pg_inherits.h"
#include "utils/builtins.h"

/* A child that is pruned is neither locked nor entered in the range table. */
bool plan_prunes_children(const PlannedStmt *plan)
{
    List *tables = list_copy(plan->relationOids);
    ListCell *parent;
    ListCell *child;
    list_sort(tables, list_oid_cmp);
    list_deduplicate_oid(tables);
    foreach (parent, tables)
        foreach (child, find_inheritance_children(lfirst_oid(parent), NoLock))
            if (!bsearch(child, tables->elements, tables->length, sizeof(ListCell), oid_cmp))
                return true;
    return false;
}
