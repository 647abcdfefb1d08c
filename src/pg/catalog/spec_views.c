/* Finds the views that name a spec. PostgreSQL records only that they call one of our functions. */
#include "pg/common/result.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/types/datums.h"

typedef struct ViewSearch {
    const char *spec;
    Oid schema;
} ViewSearch;

/* The spec is the first argument of each function that takes one. */
static bool has_spec_as_argument(const FuncExpr *call, const char *spec)
{
    ListCell *cell;
    foreach (cell, call->args) {
        Node *argument = lfirst(cell);
        const NamedArgExpr *named = IsA(argument, NamedArgExpr) ? (NamedArgExpr *)argument : NULL;
        const Const *value =
            (Const *)strip_implicit_coercions(named ? (Node *)named->arg : argument);
        if ((named ? named->argnumber : foreach_current_index(cell)) == 0)
            return IsA(value, Const) && !value->constisnull &&
                   (value->consttype == TEXTOID || value->consttype == VARCHAROID) &&
                   strcmp(TextDatumGetCString(value->constvalue), spec) == 0;
    }
    return false;
}

static bool names_spec(Node *node, void *context)
{
    const ViewSearch *search = context;
    if (!node)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, names_spec, context, 0);
    if (IsA(node, FuncExpr) && get_func_namespace(((FuncExpr *)node)->funcid) == search->schema &&
        has_spec_as_argument((FuncExpr *)node, search->spec))
        return true;
    return expression_tree_walker(node, names_spec, context);
}

SQL_FUNCTION(predrel_names_spec)
{
    ViewSearch search = {.spec = PG_GETARG_STRING(1),
                         .schema = get_namespace_oid("predrel", false)};
    PG_RETURN_BOOL(names_spec(stringToNode(PG_GETARG_STRING(0)), &search));
}
