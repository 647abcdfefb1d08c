#include "pg/scan/implied_columns.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/catalog/sql_text.h"
#include "pg/types/datums.h"

static bool is_number_function(Oid function)
{
    return strcmp(get_func_name(function), "number") == 0 &&
           get_func_namespace(function) == get_namespace_oid("predrel", false);
}

/* The number that predrel.number makes of a column counts as a column itself. */
static bool collect_numbers(Node *node, void *numbers)
{
    if (!node)
        return false;
    const Oid type = IsA(node, Var) ? getBaseType(exprType(node)) : InvalidOid;
    if (type == FLOAT8OID || type == FLOAT4OID || type == NUMERICOID ||
        (IsA(node, FuncExpr) && is_number_function(((FuncExpr *)node)->funcid)))
        *(List **)numbers = list_append_unique(*(List **)numbers, node);
    return expression_tree_walker(node, collect_numbers, numbers);
}

static bool names_nan(const char *text)
{
    return text && strstr(host_fold_case(text), "'nan'");
}

Node *nan_test(const Origin *origin, Node *holds, Node *releases)
{
    List *numbers = NIL;
    ListCell *cell;
    if (names_nan(origin->expressions[ROLE_HOLDS]) || names_nan(origin->expressions[ROLE_RELEASES]))
        return NULL;
    collect_numbers((Node *)list_make2(holds, releases), &numbers);
    foreach (cell, numbers) {
        Const *nan =
            makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum("NaN"), false, false);
        lfirst(cell) = make_op(NULL, list_make2(makeString("pg_catalog"), makeString("=")),
                               copyObjectImpl(lfirst(cell)), (Node *)nan, NULL, -1);
    }
    return list_length(numbers) > 1 ? (Node *)make_orclause(numbers)
           : numbers                ? linitial(numbers)
                                    : NULL;
}

/* On a partitioned table or a hypertable, the primary key also has the stamp. */
const char *tie_column(Oid table)
{
    Relation relation = relation_open(table, AccessShareLock);
    const Bitmapset *key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
    ListCell *cell;
    relation_close(relation, NoLock);
    foreach (cell, key ? getOwnedSequences(table) : NIL) {
        Oid owner;
        int32 column;
        if (!sequenceIsOwned(lfirst_oid(cell), DEPENDENCY_INTERNAL, &owner, &column) &&
            !sequenceIsOwned(lfirst_oid(cell), DEPENDENCY_AUTO, &owner, &column))
            continue;
        const Oid type = get_atttype(table, (AttrNumber)column);
        /* A role that may read only some columns goes without it. */
        if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, key) &&
            (type == INT8OID || type == INT4OID || type == INT2OID) &&
            (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
             pg_attribute_aclcheck(table, (AttrNumber)column, GetUserId(), ACL_SELECT) ==
                 ACLCHECK_OK))
            return get_attname(table, (AttrNumber)column, false);
    }
    return NULL;
}

Node *tie_breaker(const Spec *spec, int process, ParseState *parser)
{
    const Origin *origin = &spec->origins[process];
    if (spec->query || origin->expressions[ROLE_ID] ||
        !(origin->expressions[ROLE_HOLDS] || origin->expressions[ROLE_VALUE]))
        return NULL;
    const char *column = origin->tie_column ? origin->tie_column : tie_column(origin->relation);
    if (column)
        return sql_parse(parser, quote_identifier(column));
    /* A foreign table has no primary key, but its shards can send the numbers of theirs. */
    return spec->layout != LAYOUT_LOCAL && !spec->is_on_citus
               ? (Node *)makeNullConst(INT8OID, -1, InvalidOid)
               : NULL;
}

SQL_FUNCTION(predrel_tie_column)
{
    const char *column = tie_column(PG_GETARG_OID(0));
    if (!column)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(column));
}
