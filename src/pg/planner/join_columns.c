#include "pg/planner/join_columns.h"

#include "nodes/nodeFuncs.h"

static bool is_column(const Node *node)
{
    return IsA(node, Var) || IsA(node, PlaceHolderVar);
}

static bool is_same_column(const Node *a, const Node *b)
{
    if (IsA(a, Var) && IsA(b, Var))
        return ((const Var *)a)->varno == ((const Var *)b)->varno &&
               ((const Var *)a)->varattno == ((const Var *)b)->varattno;
    return IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar) &&
           ((const PlaceHolderVar *)a)->phid == ((const PlaceHolderVar *)b)->phid;
}

static Node *find_column(List *columns, const Node *node)
{
    ListCell *cell;
    foreach (cell, columns)
        if (is_same_column(lfirst(cell), node))
            return lfirst(cell);
    return NULL;
}

typedef struct ColumnSearch {
    List *supplied;
    List *used;
} ColumnSearch;

/* It looks into a placeholder that no input supplies, since the join has to compute that. */
static bool has_two_spellings(Node *node, void *context)
{
    ColumnSearch *survey = context;
    if (!node || !is_column(node) || !find_column(survey->supplied, node))
        return expression_tree_walker(node, has_two_spellings, context);
    Node *earlier = find_column(survey->used, node);
    survey->used = lappend(survey->used, node);
    return earlier && !equal(earlier, node);
}

bool join_columns_list(List *inputs, List *output, List **columns)
{
    ColumnSearch survey = {0};
    ListCell *cell;
    foreach (cell, inputs)
        survey.supplied = list_concat(survey.supplied, ((Path *)lfirst(cell))->pathtarget->exprs);
    foreach (cell, survey.supplied)
        if (!is_column(lfirst(cell)))
            return false;
    if (has_two_spellings((Node *)output, &survey))
        return false;
    *columns = join_columns_apply(survey.used, survey.supplied);
    return true;
}

static Node *respell(Node *node, void *columns)
{
    Node *column = node && is_column(node) ? find_column(columns, node) : NULL;
    return column ? copyObject(column) : expression_tree_mutator(node, respell, columns);
}

List *join_columns_apply(List *columns, List *expressions)
{
    return (List *)respell((Node *)expressions, columns);
}
