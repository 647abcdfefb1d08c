#include "pg/live/admin/index_advice.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/catalog/sql_text.h"
#include "pg/scan/stamp_bounds.h"

static bool index_has(Relation index, int columns, Node *expression)
{
    const Var *column = (const Var *)strip_implicit_coercions(expression);
    for (int i = 0; i < columns && IsA(column, Var); i++)
        if (index->rd_index->indkey.values[i] == column->varattno)
            return true;
    return list_member(RelationGetIndexExpressions(index),
                       eval_const_expressions(NULL, expression));
}

/* Without keys, the time must come first. `stamp` is NULL if no index can hold it. */
static bool has_index(Relation source, List *keys, Node *stamp)
{
    bool found = false;
    ListCell *cell;
    ListCell *key;
    foreach (cell, RelationGetIndexList(source)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        const int columns = keys == NIL ? 1 : IndexRelationGetNumberOfKeyAttributes(index);
        bool has_key = keys == NIL;
        foreach (key, keys)
            has_key |= index_has(index, columns, lfirst(key));
        found |=
            index->rd_index->indisvalid && has_key && (!stamp || index_has(index, columns, stamp));
        index_close(index, AccessShareLock);
    }
    return found;
}

static char *print_column(Relation source, Node *expression)
{
    expression = strip_implicit_coercions(expression);
    char *text = deparse_expression(
        expression, deparse_context_for(RelationGetRelationName(source), RelationGetRelid(source)),
        false, false);
    return IsA(expression, Var) ? text : psprintf("(%s)", text);
}

/* The expression as an index would hold it, or NULL if CREATE INDEX would refuse it. */
static Node *as_indexed(Relation source, Node *expression)
{
    expression = EXPAND_VIRTUAL_COLUMNS(expression, source);
    return checkExprHasSubLink(expression) || reads_more_than_columns(expression) ||
                   !contain_var_clause(expression) ||
                   get_typtype(exprType(expression)) == TYPTYPE_PSEUDO ||
                   contain_mutable_functions((Node *)expression_planner((Expr *)expression))
               ? NULL
               : expression;
}

static List *indexed_keys(Relation source, Node *key)
{
    List *keys = NIL;
    ListCell *cell;
    foreach (cell, !key ? NIL : IsA(key, RowExpr) ? ((RowExpr *)key)->args : list_make1(key)) {
        Node *indexed = as_indexed(source, lfirst(cell));
        if (indexed)
            keys = lappend(keys, indexed);
    }
    return keys;
}

/* NULL if it has one, or can have none. */
static char *missing_index(const Binding *binding, Relation source, Node *key, Node *time)
{
    const Oid type = getBaseType(exprType(time));
    Node *stamp = as_indexed(source, time);
    const bool needs_gist = stamp && (type == binding->intervalts || type_is_range(type));
    if (!stamp)
        stamp = as_indexed(source, stamp_without_truncation(time, &(Duration){0}));
    List *keys = needs_gist ? NIL : indexed_keys(source, key);
    List *columns = stamp ? lappend(list_copy(keys), stamp) : keys;
    const char *listed = NULL;
    ListCell *cell;
    if ((source->rd_rel->relkind != RELKIND_RELATION &&
         source->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) ||
        columns == NIL || has_index(source, keys, stamp))
        return NULL;
    foreach (cell, columns) {
        char *column = print_column(source, lfirst(cell));
        listed = listed ? psprintf("%s, %s", listed, column) : column;
    }
    return psprintf("CREATE INDEX ON %s %s(%s);",
                    quote_qualified_identifier(get_namespace_name(RelationGetNamespace(source)),
                                               RelationGetRelationName(source)),
                    needs_gist ? "USING gist " : "", listed);
}

/* Returns the commands that have been given. */
static List *advise(const Monitor *monitor, int process, List *given, bool is_for_polls)
{
    Node *const *written = monitor->binding->as_written[process];
    Relation source = relation_open(monitor->stored.sources[process], AccessShareLock);
    char *command =
        is_for_polls
            ? missing_index(monitor->binding, source, NULL,
                            written[written[ROLE_FINISH] ? ROLE_FINISH : ROLE_STAMP])
            : missing_index(monitor->binding, source,
                            monitor->binding->expressions[process][ROLE_KEY], written[ROLE_STAMP]);
    if (command && !list_member(given, makeString(command))) {
        given = lappend(given, makeString(command));
        ereport(NOTICE,
                errmsg("no index on %s serves the %s of spec \"%s\"",
                       RelationGetRelationName(source), is_for_polls ? "polls" : "repairs",
                       monitor->stored.name),
                errhint("%s", command));
    }
    relation_close(source, NoLock);
    return given;
}

void advise_indexes(const Monitor *monitor)
{
    List *given = NIL;
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    FOR_SLOTS (process, monitor->processes) {
        given = advise(monitor, (int)process, given, false);
        if (monitor->stored.poll != UNBOUNDED)
            given = advise(monitor, (int)process, given, true);
    }
    become_caller(caller);
}
