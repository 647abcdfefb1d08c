#include "pg/scan/pruning.h"

#include "access/relation.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* One that is pruned is neither locked nor entered in the range table. */
bool plan_prunes_partitions(const PlannedStmt *plan)
{
    int missing = 0;
    ListCell *cell;
    foreach (cell, plan->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind != RTE_RELATION)
            continue;
        missing -= get_rel_relispartition(entry->relid);
        if (entry->relkind == RELKIND_PARTITIONED_TABLE && entry->inh) {
            Relation parent = relation_open(entry->relid, NoLock);
            missing += RelationGetPartitionDesc(parent, true)->nparts;
            relation_close(parent, NoLock);
        }
    }
    return missing > 0;
}
