/*
 * Citus sends `SELECT f(predrel._shard_of('t1', 'reading')) FROM reading t1` to all shards at once,
 * each with its own table in the place of `reading`. That would call f for every row. So a shard's
 * planner is told the value of _shard_of, and to drop the FROM: f is called once, even on an empty
 * shard, and reads the table for itself. Citus's part is just that of any query, so it holds
 * through moves and splits, and nothing of ours has to be kept beside the shards.
 */
#include "pg/common/host.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/types/datums.h"

/* Only of such a query can the FROM be dropped, and only before its tables are looked at. */
static bool only_calls_functions(const PlannerInfo *root)
{
    const Query *query = root ? root->parse : NULL;
    ListCell *cell;
    if (!query || !IsA(query, Query) || query->commandType != CMD_SELECT ||
        root->query_level != 1 || root->simple_rel_array || !query->hasTargetSRFs ||
        query->hasAggs || query->hasWindowFuncs || query->hasSubLinks || query->cteList ||
        query->groupClause || query->groupingSets || query->havingQual || query->distinctClause ||
        query->sortClause || query->rowMarks || contain_var_clause((Node *)query->targetList))
        return false;
    foreach (cell, query->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN &&
            entry->rtekind != RTE_RESULT)
            return false;
    }
    return true;
}

/* NULL unless it is a constant. */
static const char *text_argument(const FuncExpr *call, int place)
{
    const Const *argument = list_nth(call->args, place);
    return IsA(argument, Const) && !argument->constisnull
               ? TextDatumGetCString(argument->constvalue)
               : NULL;
}

static Oid table_with_alias(const Query *query, const char *alias)
{
    ListCell *cell;
    foreach (cell, query->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION && strcmp(entry->eref->aliasname, alias) == 0)
            return entry->relid;
    }
    return InvalidOid;
}

SQL_FUNCTION(predrel_shard_of_support)
{
    const SupportRequestSimplify *request = (SupportRequestSimplify *)PG_GETARG_POINTER(0);
    if (!IsA(request, SupportRequestSimplify) || !only_calls_functions(request->root))
        PG_RETURN_POINTER(NULL);
    Query *query = request->root->parse;
    const char *alias = text_argument(request->fcall, 0);
    const char *whole = text_argument(request->fcall, 1);
    const Oid table = alias && whole ? table_with_alias(query, alias) : InvalidOid;
    /* The coordinator plans the query too, before Citus divides it. */
    if (!OidIsValid(table) || strcmp(get_rel_name(table), whole) == 0)
        PG_RETURN_POINTER(NULL);
    /* The tables stay in the range table, so privileges on them are still checked. */
    query->jointree = makeFromExpr(NIL, NULL);
    replace_empty_jointree(query);
    PG_RETURN_POINTER(
        makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(table), false, true));
}

SQL_FUNCTION(predrel_shard_of)
{
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("Citus did not send the work on table \"%s\" to its shards", PG_GETARG_STRING(1)),
        errhint("Try again. If it persists, call predrel.distribute with NULL for the servers."));
}
