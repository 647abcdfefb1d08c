#include "pg/scan/moved_rows.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/common/timescale.h"

static bool is_hidden_from(Snapshot snapshot, TransactionId writer)
{
    return TransactionIdIsNormal(writer) && XidInMVCCSnapshot(writer, snapshot) &&
           !TransactionIdIsCurrentTransactionId(writer);
}

/* A new partition or chunk holds no row that the snapshot should have seen. */
static bool was_altered(Oid table, Snapshot earlier)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!row)
        return true;
    const bool has_first_file = ((Form_pg_class)GETSTRUCT(row))->relfilenode == table;
    const bool is_newer = is_hidden_from(earlier, HeapTupleHeaderGetXmin(row->t_data));
    ReleaseSysCache(row);
    return is_newer && !(has_first_file && has_superclass(table));
}

static bool has_lost_a_child(Oid parent, Snapshot earlier, Snapshot now)
{
    ScanKeyData key;
    bool is_lost = false;
    ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(parent));
    Relation catalog = table_open(InheritsRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InheritsParentIndexId, true, earlier, 1, &key);
    while (!is_lost && systable_getnext(scan))
        is_lost = !table_tuple_satisfies_snapshot(catalog, scan->slot, now);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return is_lost;
}

static bool see_the_same(Snapshot a, Snapshot b)
{
    return a->xmax == b->xmax && a->xcnt == b->xcnt && a->subxcnt == b->subxcnt &&
           !a->takenDuringRecovery;
}

bool plan_has_moved_rows(const PlannedStmt *plan, Snapshot earlier, Snapshot now)
{
    ListCell *cell;
    foreach (cell, see_the_same(earlier, now) ? NIL : plan->relationOids) {
        const Oid table = lfirst_oid(cell);
        if (was_altered(table, earlier) ||
            (has_subclass(table) && has_lost_a_child(table, earlier, now)) ||
            timescale_compressed_table(table, earlier) != timescale_compressed_table(table, now))
            return true;
    }
    return false;
}
