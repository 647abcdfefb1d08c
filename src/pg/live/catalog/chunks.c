#include "pg/live/catalog/chunks.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/common/timescale.h"
#include "pg/live/catalog/missed.h"
#include "pg/live/catalog/monitor.h"
#include "pg/types/datums.h"

#define OF_MONITOR " FROM predrel._monitor m WHERE id = $1"

bool is_chunk_of(Oid table, Oid source)
{
    return table != source && !get_rel_relispartition(table) && has_superclass(table) &&
           typeInheritsFrom(get_rel_type_id(table), get_rel_type_id(source));
}

static Datum call_for_chunk(const char *sql, const MonitorRow *monitor, Oid chunk)
{
    return call_as_extension(sql, 2, (Oid[]){INT4OID, REGCLASSOID},
                             (Datum[]){Int32GetDatum(monitor->id), ObjectIdGetDatum(chunk)}, NULL);
}

static bool may_have_chunks(const MonitorRow *monitor)
{
    for (int process = 0; process < MAX_SLOTS && monitor->has_triggers; process++)
        if (get_rel_relkind(monitor->sources[process]) == RELKIND_RELATION &&
            has_subclass(monitor->sources[process]))
            return true;
    return false;
}

static bool has_missed_chunks(const MonitorRow *monitor)
{
    return DatumGetInt64(call_for_chunk("SELECT predrel._review_chunks($1)", monitor, InvalidOid)) >
           0;
}

void chunks_review(const MonitorRow *monitor)
{
    if (may_have_chunks(monitor) && has_missed_chunks(monitor))
        missed_warn(monitor, &(Miss){MISS_ALTERED, "Rows have come or gone with a chunk."});
}

Oid chunk_parent(Relation table)
{
    Oid parent = InvalidOid;
    ScanKeyData key;
    if (table->rd_rel->relispartition)
        return InvalidOid;
    ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(RelationGetRelid(table)));
    Relation catalog = table_open(InheritsRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    if (row)
        parent = ((Form_pg_inherits)GETSTRUCT(row))->inhparent;
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return parent;
}

static Datum call_for_tables(const char *sql, Oid chunk, Oid source)
{
    return call_as_extension(sql, 2, (Oid[]){REGCLASSOID, REGCLASSOID},
                             (Datum[]){ObjectIdGetDatum(chunk), ObjectIdGetDatum(source)}, NULL);
}

static void list_chunk(Oid chunk)
{
    call_for_tables("INSERT INTO predrel._chunk SELECT monitor, chunk, predrel._chunk_end(spec, "
                    "chunk) FROM predrel._child WHERE chunk = $1",
                    chunk, InvalidOid);
}

void chunks_note_write(Oid source, const TriggerData *trigger)
{
    Relation chunk = trigger->tg_relation;
    const Oid oid = RelationGetRelid(chunk);
    const ItemPointerData *row = &trigger->tg_trigtuple->t_self;
    if (!extension_is_current())
        return;
    if (trigger->tg_trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
        call_for_tables(
            "SELECT predrel._arm_chunks(m, ARRAY[$1], false) FROM (SELECT m FROM predrel._monitor "
            "m WHERE $2 = ANY (sources) AND triggers ORDER BY history IS NULL LIMIT 1) one",
            oid, source);
    if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event) && ItemPointerGetBlockNumber(row) == 0 &&
        ItemPointerGetOffsetNumber(row) == FirstOffsetNumber && chunk->rd_rel->relfilenode == oid)
        list_chunk(oid);
}

bool chunks_note_stray_write(Oid table)
{
    return !extension_is_current() ||
           DatumGetBool(call_for_tables("SELECT predrel._lose_chunk($1)", table, InvalidOid));
}

void chunks_note_truncation(Oid chunk)
{
    if (extension_is_current() && chunks_note_stray_write(chunk))
        list_chunk(chunk);
}

void chunks_start_over(const MonitorRow *monitor)
{
    if (may_have_chunks(monitor))
        call_for_chunk(
            "SELECT predrel._arm_chunks(m, "
            "ARRAY(SELECT chunk FROM predrel._child WHERE monitor = $1), true)" OF_MONITOR,
            monitor, InvalidOid);
    has_missed_chunks(monitor);
}

SQL_FUNCTION(predrel_fire_always)
{
    Relation chunk = table_open(PG_GETARG_OID(0), ShareRowExclusiveLock);
    TRIGGER_FIRE_ALWAYS(chunk, NameStr(*PG_GETARG_NAME(1)));
    table_close(chunk, NoLock);
    PG_RETURN_VOID();
}

SQL_EXPRESSION(predrel_lock_if_free, Bool,
               ConditionalLockRelationOid(PG_GETARG_OID(0), ShareRowExclusiveLock))

/* TimescaleDB truncates a compressed chunk's other table in its place, which fires no trigger. */
SQL_FUNCTION(predrel_emptied_file)
{
    const Oid compressed = timescale_compressed_table(PG_GETARG_OID(0), NULL);
    const Oid oid = OidIsValid(compressed) ? compressed : PG_GETARG_OID(0);
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(oid));
    const Oid file = row ? ((Form_pg_class)GETSTRUCT(row))->relfilenode : oid;
    if (row)
        ReleaseSysCache(row);
    Relation table = OidIsValid(file) && file != oid ? try_table_open(oid, AccessShareLock) : NULL;
    if (!table)
        PG_RETURN_NULL();
    fcinfo->isnull = RelationGetNumberOfBlocks(table) > 0 ||
                     compressed != timescale_compressed_table(PG_GETARG_OID(0), NULL);
    table_close(table, AccessShareLock);
    PG_RETURN_OID(file);
}

typedef struct EndSearch {
    const Monitor *monitor;
    Oid chunk;
    const char *column; /* of the bound at hand */
    Const *bound;
    Oid source;
    Moment end;
} EndSearch;

static Node *put_in_bound(Node *node, void *context)
{
    const EndSearch *search = context;
    if (node && IsA(node, Var) && ((Var *)node)->vartype == search->bound->consttype &&
        ((Var *)node)->varattno == get_attnum(search->source, search->column))
        return (Node *)search->bound;
    return expression_tree_mutator(node, put_in_bound, context);
}

static void try_end(EndSearch *search, Node *time)
{
    time = coerce_to_target_type(NULL, time, exprType(time), TIMESTAMPTZOID, -1, COERCION_IMPLICIT,
                                 COERCE_IMPLICIT_CAST, -1);
    if (!time || contain_var_clause(time))
        return;
    const Const *value = (Const *)evaluate_expr((Expr *)time, TIMESTAMPTZOID, -1, InvalidOid);
    if (!value->constisnull)
        search->end = min64(search->end, DatumGetTimestampTz(value->constvalue));
}

/* A bound that is a number stands for the time that the stamp makes of it. */
static void try_bound(EndSearch *search)
{
    const Binding *binding = search->monitor->binding;
    try_end(search, (Node *)search->bound);
    FOR_SLOTS (process, search->monitor->processes) {
        search->source = search->monitor->stored.sources[process];
        if (search->end == MOMENT_FUTURE && is_chunk_of(search->chunk, search->source))
            try_end(search, put_in_bound(binding->as_written[process][ROLE_STAMP], search));
    }
}

/* A chunk's range is its own constraint. */
static bool is_inherited(Oid chunk, const char *constraint)
{
    HeapTuple row =
        SearchSysCache1(CONSTROID, get_relation_constraint_oid(chunk, constraint, true));
    if (!row)
        return true;
    const bool result = ((Form_pg_constraint)GETSTRUCT(row))->coninhcount > 0;
    ReleaseSysCache(row);
    return result;
}

static void find_end(void *context)
{
    EndSearch *search = context;
    Relation chunk = try_table_open(search->chunk, AccessShareLock);
    if (!chunk)
        return;
    const TupleConstr *constraints = RelationGetDescr(chunk)->constr;
    Caller caller = spec_become_owner(search->monitor->spec, search->monitor->stored.owner);
    for (int i = 0; constraints && i < constraints->num_check; i++) {
        ListCell *cell;
        if (is_inherited(search->chunk, constraints->check[i].ccname))
            continue;
        foreach (cell, make_ands_implicit(stringToNode(constraints->check[i].ccbin))) {
            const OpExpr *test = lfirst(cell);
            if (!IsA(test, OpExpr) || strcmp(get_opname(test->opno), "<") != 0 ||
                !IsA(linitial(test->args), Var) || !IsA(llast(test->args), Const))
                continue;
            search->column =
                get_attname(search->chunk, linitial_node(Var, test->args)->varattno, false);
            search->bound = llast(test->args);
            try_bound(search);
        }
    }
    become_caller(caller);
    table_close(chunk, AccessShareLock);
}

/* Infinity if they don't tell. */
SQL_FUNCTION(predrel_chunk_end)
{
    EndSearch search = {monitor_find(PG_GETARG_STRING(0)), PG_GETARG_OID(1), .end = MOMENT_FUTURE};
    bool is_chunk = false;
    FOR_SLOTS (process, search.monitor && !search.monitor->fault ? search.monitor->processes : 0)
        is_chunk |= is_chunk_of(search.chunk, search.monitor->stored.sources[process]);
    if (is_chunk)
        attempt(find_end, &search);
    PG_RETURN_TIMESTAMPTZ(search.end);
}
