#include "pg/scan/key_list.h"

#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/catalog/sql_text.h"
#include "pg/catalog/trust.h"
#include "pg/scan/scan.h"

/* The keys are worth this part of the cost of a scan. */
#define CHEAP_FRACTION 0.2
/* The planner takes a recursive query to make this many steps. */
#define ASSUMED_STEPS 100

static PlannedStmt *plan_of(const char *sql)
{
    Query *query = linitial(
        pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL));
    trust_check_query(query);
    PlannedStmt *plan = pg_plan_query(query, sql, 0, NULL);
    plan->jitFlags = PGJIT_NONE;
    return plan;
}

/* It takes one step through an index for each key. */
static char *skipping_query(const char *table, const char *column, Oid type)
{
    StringInfoData is_later;
    initStringInfo(&is_later);
    generate_operator_clause(&is_later, psprintf("r.%s", column), type,
                             lookup_type_cache(type, TYPECACHE_GT_OPR)->gt_opr, "k.key", type);
    return psprintf("WITH RECURSIVE k(key) AS ((SELECT %s FROM %s ORDER BY 1 LIMIT 1) UNION ALL "
                    "SELECT (SELECT r.%s FROM %s r WHERE %s ORDER BY 1 LIMIT 1) FROM k "
                    "WHERE k.key IS NOT NULL) TABLE k",
                    column, table, column, table, is_later.data);
}

/* Returns NULL unless some plan is cheap. */
static PlannedStmt *plan_keys(Oid relation, const Var *key)
{
    const char *table = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                                   get_rel_name(relation));
    const char *column = quote_identifier(get_attname(relation, key->varattno, false));
    const PlannedStmt *whole = plan_of(psprintf("SELECT %s FROM %s", column, table));
    if (!plan_is_all_local(whole))
        return NULL;
    const Cost limit = CHEAP_FRACTION * whole->planTree->total_cost;
    PlannedStmt *distinct = plan_of(psprintf("SELECT DISTINCT %s FROM %s", column, table));
    if (distinct->planTree->total_cost < limit)
        return distinct;
    PlannedStmt *skipping = plan_of(skipping_query(table, column, key->vartype));
    const Cost cost =
        skipping->planTree->total_cost / ASSUMED_STEPS * distinct->planTree->plan_rows;
    return cost < limit || !enable_seqscan ? skipping : NULL;
}

static void add_keys(Keys *keys, const ValueType *type, PlannedStmt *plan, int most)
{
    QueryDesc *query = source_scan_start(&(SourceScan){.plan = plan});
    while (keys->count < most) {
        bool is_null;
        MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
        TupleTableSlot *row = ExecProcNode(query->planstate);
        MemoryContextSwitchTo(caller);
        if (TupIsNull(row))
            break;
        const Datum key = slot_getattr(row, 1, &is_null);
        if (!is_null)
            PUSH(*keys) = datumCopy(value_flatten(type, key), type->by_value, type->length);
    }
    source_scan_end(query);
}

const Keys *keys_of_sources(const Binding *binding, SlotSet processes, int most)
{
    Keys *keys = NEW(Keys);
    FOR_EACH (source, binding->sources) {
        List *listed = NIL;
        FOR_SLOTS (process, source->processes & processes & binding->keyed) {
            const Var *key = OidIsValid(source->relation)
                                 ? sql_as_column(binding->expressions[process][ROLE_KEY])
                                 : NULL;
            if (key && list_member_int(listed, key->varattno))
                continue;
            PlannedStmt *plan = key ? plan_keys(source->relation, key) : NULL;
            if (!plan)
                return NULL;
            listed = lappend_int(listed, key->varattno);
            add_keys(keys, binding->key, plan, most);
        }
    }
    if (keys->count >= most)
        return NULL;
    keys_sort(keys, binding->key);
    return keys;
}
