#include "pg/live/watch/dropped_tables.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/common/extension.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/catalog/missed.h"
#include "pg/live/catalog/monitor.h"
#include "pg/live/store/history.h"
#include "pg/scan/scan.h"
#include "pg/types/datums.h"

typedef struct Probe {
    const Monitor *monitor;
    Oid partition;
    bool looks_outside; /* It looks at the source's other partitions instead. */
    Moment from;        /* It looks for a row that ends from here on, and starts up to there. */
    Moment to;
    bool has_row;
} Probe;

/* In the columns of the source. */
static List *partition_bounds(Oid partition, Oid source)
{
    Relation part = RelationIdGetRelation(partition);
    Relation whole = RelationIdGetRelation(source);
    List *bounds = map_partition_varattnos(RelationGetPartitionQual(part), 1, whole, part);
    RelationClose(part);
    RelationClose(whole);
    return bounds;
}

/* It asks the source, on which the owner has rights. The planner rules out an old partition. */
static void look_for_row(void *context)
{
    Probe *probe = context;
    const Monitor *monitor = probe->monitor;
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    const Binding *binding = binding_new(monitor->spec);
    Selection selection = selection_of_all(binding);
    List *ancestors = get_partition_ancestors(probe->partition);
    selection.processes = monitor->processes;
    /* The condition allows for one microsecond more than the cut. */
    FOR_SLOTS (process, selection.processes) {
        selection.cuts[process].from = moment_add(probe->from, 1);
        selection.cuts[process].to = probe->to;
    }
    PushActiveSnapshot(GetLatestSnapshot());
    FOR_EACH (source, binding->sources) {
        if (!list_member_oid(ancestors, source->relation) ||
            !(source->processes & selection.processes))
            continue;
        List *conditions = partition_bounds(probe->partition, source->relation);
        if (probe->looks_outside)
            conditions = list_make1(make_notclause(make_ands_explicit(conditions)));
        Node *selected = selection_condition(&selection, binding, source);
        Expr *condition = make_ands_explicit(selected ? lappend(conditions, selected) : conditions);
        Query *query = linitial(QueryRewrite(source_query(source, NIL, (Node *)condition)));
        QueryDesc *scan = source_scan_start(&(SourceScan){
            source, .plan = pg_plan_query(query, "predrel partition probe", 0, NULL)});
        const TupleTableSlot *row = ExecProcNode(scan->planstate);
        probe->has_row |= !TupIsNull(row);
        source_scan_end(scan);
    }
    PopActiveSnapshot();
    become_caller(caller);
}

static bool may_have_row(Probe probe)
{
    return attempt(look_for_row, &probe) || probe.has_row;
}

/* To drop the oldest partition is retention, even if that keeps rows for less than the history. */
static bool take_for_retention(const Monitor *monitor, Oid partition, bool is_dropped)
{
    History history = history_read(&monitor->stored);
    const Moment limit = is_dropped ? history_dropping_limit(&history) : history.from;
    Probe inside = {
        .monitor = monitor, .partition = partition, .from = history.from, .to = MOMENT_FUTURE};
    Probe older = {
        .monitor = monitor, .partition = partition, .looks_outside = true, .from = history.from};
    if (!may_have_row(inside))
        return true;
    do {
        older.to = moment_add(inside.from, -2);
        inside.from = moment_next(history_cell_end(&history, inside.from));
        if (inside.from > limit || history.from == MOMENT_PAST)
            return false;
    } while (may_have_row(inside));
    if (may_have_row(older))
        return false;
    history_note_dropped(&history, inside.from);
    return true;
}

static void note_purge(const MonitorRow *listed, Oid table, const char *how)
{
    Monitor *monitor = monitor_find(listed->name);
    const Oid source =
        get_rel_relispartition(table) ? llast_oid(get_partition_ancestors(table)) : table;
    if (monitor && monitor_processes_of(listed, source, false))
        xact_for(monitor)->has_new_attributes = true;
    if (monitor_processes_of(listed, source, false) && !monitor_processes_of(listed, source, true))
        return;
    if (monitor && (monitor_reads(listed, table) || monitor->fault || !extension_is_current() ||
                    !take_for_retention(monitor, table, strcmp(how, "truncated") != 0)))
        missed_note(listed, &(Miss){MISS_ALTERED, psprintf("Table %s was %s, within the history.",
                                                           get_rel_name(table), how)});
}

static List *maintained_monitors(void)
{
    List *maintained = NIL;
    ListCell *cell;
    foreach (cell, monitor_list())
        if (((MonitorRow *)lfirst(cell))->can_repair && ((MonitorRow *)lfirst(cell))->has_triggers)
            maintained = lappend(maintained, lfirst(cell));
    return maintained;
}

static bool reads_partition(const MonitorRow *monitor, Oid table)
{
    ListCell *cell;
    foreach (cell, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL)
        if (monitor_reads(monitor, lfirst_oid(cell)))
            return true;
    return false;
}

SQL_FUNCTION(predrel_note_truncation)
{
    const TriggerData *trigger = (const TriggerData *)fcinfo->context;
    ListCell *cell;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
        ereport(
            ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg(
                "predrel._note_truncation is only for the triggers that predrel.maintain makes"));
    const Oid table = RelationGetRelid(trigger->tg_relation);
    if (!texts_are_equal(acting_trigger(trigger->tg_relation, "truncate"),
                         trigger->tg_trigger->tgname))
        return PointerGetDatum(NULL);
    foreach (cell, maintained_monitors())
        if (monitor_reads(lfirst(cell), table) || reads_partition(lfirst(cell), table) ||
            (!extension_is_current() &&
             monitor_reads(lfirst(cell), chunk_parent(trigger->tg_relation))))
            note_purge(lfirst(cell), table, "truncated");
    chunks_note_truncation(table);
    return PointerGetDatum(NULL);
}

static bool is_owned_by(Oid table, List *roles)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    const Oid owner = row ? ((Form_pg_class)GETSTRUCT(row))->relowner : InvalidOid;
    ListCell *cell;
    if (row)
        ReleaseSysCache(row);
    foreach (cell, roles)
        if (lfirst_node(RoleSpec, cell)->roletype != ROLESPEC_PUBLIC &&
            get_rolespec_oid(lfirst(cell), true) == owner)
            return true;
    return false;
}

static bool takes_away(const Node *statement, Oid table)
{
    const DropStmt *drop = (const DropStmt *)statement;
    ListCell *cell;
    if (IsA(statement, DropOwnedStmt))
        return is_owned_by(table, ((const DropOwnedStmt *)statement)->roles);
    foreach (cell, IsA(statement, DropStmt) ? drop->objects : NIL)
        if (drop->removeType == OBJECT_SCHEMA
                ? get_namespace_oid(strVal(lfirst(cell)), true) == get_rel_namespace(table)
                : RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true) == table)
            return true;
    foreach (cell, IsA(statement, AlterTableStmt) ? ((const AlterTableStmt *)statement)->cmds : NIL)
        if (RangeVarGetRelid(castNode(PartitionCmd, lfirst_node(AlterTableCmd, cell)->def)->name,
                             NoLock, true) == table)
            return true;
    return false;
}

/* A command on a partition stands alone in its statement. */
static bool has_command(const Node *statement, AlterTableType type)
{
    const AlterTableStmt *alter = (const AlterTableStmt *)statement;
    return IsA(statement, AlterTableStmt) && list_length(alter->cmds) == 1 &&
           linitial_node(AlterTableCmd, alter->cmds)->subtype == type;
}

void note_dropped_partitions(const Node *statement)
{
    const bool detaches = has_command(statement, AT_DetachPartition);
    ListCell *cell;
    ListCell *part;
    if (!detaches && !IsA(statement, DropStmt) && !IsA(statement, DropOwnedStmt))
        return;
    foreach (cell, maintained_monitors()) {
        const MonitorRow *monitor = lfirst(cell);
        List *seen = NIL;
        for (const Oid *source = monitor->sources; source < monitor->sources + MAX_SLOTS;
             source++) {
            if (!OidIsValid(*source) || list_member_oid(seen, *source) ||
                get_rel_relkind(*source) != RELKIND_PARTITIONED_TABLE ||
                takes_away(statement, *source))
                continue;
            seen = lappend_oid(seen, *source);
            foreach (part, find_all_inheritors(*source, NoLock, NULL))
                if (takes_away(statement, lfirst_oid(part)))
                    note_purge(monitor, lfirst_oid(part), detaches ? "detached" : "dropped");
        }
    }
}

void guard_new_partitions(const Node *statement)
{
    if ((has_command(statement, AT_AttachPartition) || IsA(statement, CreateSchemaStmt) ||
         (IsA(statement, CreateStmt) && ((const CreateStmt *)statement)->partbound)) &&
        extension_is_current() && maintained_monitors() != NIL)
        call_as_extension(
            "SELECT count(predrel._place_guards(m)) FROM (SELECT DISTINCT ON (sources) m FROM "
            "predrel._monitor m WHERE triggers AND history IS NOT NULL) each",
            0, NULL, NULL, NULL);
}
