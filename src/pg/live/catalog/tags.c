#include "pg/live/catalog/tags.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/datums.h"

bool can_be_tag(Oid type, Oid collation)
{
    if (type == TEXTOID || type == VARCHAROID)
        return get_collation_isdeterministic(collation);
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

static Tags tags_of_comparison(Oid operator, Oid collation, Node *left, Node *right, bool is_list)
{
    left = IsA(left, RelabelType) ? (Node *)((RelabelType *)left)->arg : left;
    if (!IsA(left, Var) || !IsA(right, Const) || ((Const *)right)->constisnull ||
        ((Var *)left)->varattno <= 0)
        return (Tags){0};
    const Const *constant = (Const *)right;
    const Oid type = is_list ? get_element_type(constant->consttype) : constant->consttype;
    const Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    if (!can_be_tag(exprType(left), collation) || !can_be_tag(type, collation) ||
        get_op_opfamily_strategy(operator, family) != BTEqualStrategyNumber)
        return (Tags){0};
    Tags tags = {.column = (Var *)left};
    if (!is_list) {
        tags.values = list_make1(datum_print(type, constant->constvalue));
        return tags;
    }
    Datum element;
    bool is_null;
    for (ArrayIterator each =
             array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
         array_iterate(each, &element, &is_null);)
        if (!is_null)
            tags.values = lappend(tags.values, datum_print(type, element));
    return tags;
}

Tags tags_of_filter(Node *filter)
{
    const OpExpr *test = (OpExpr *)filter;
    const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *)filter;
    Tags found = {0};
    ListCell *cell;
    check_stack_depth();
    if (is_opclause(filter) && list_length(test->args) == 2) {
        const bool is_reversed = IsA(linitial(test->args), Const);
        return tags_of_comparison(test->opno, test->inputcollid, list_nth(test->args, is_reversed),
                                  list_nth(test->args, !is_reversed), false);
    }
    if (filter && IsA(filter, ScalarArrayOpExpr) && list->useOr)
        return tags_of_comparison(list->opno, list->inputcollid, linitial(list->args),
                                  lsecond(list->args), true);
    if (!is_andclause(filter) && !is_orclause(filter))
        return found;
    foreach (cell, ((BoolExpr *)filter)->args) {
        const Tags part = tags_of_filter(lfirst(cell));
        if (is_orclause(filter) &&
            (!part.column || (found.column && found.column->varattno != part.column->varattno)))
            return (Tags){0};
        /* Of several columns, one of text is the likeliest to tell the rules apart. */
        if (is_orclause(filter))
            found = (Tags){part.column, list_concat(found.values, part.values)};
        else if (part.column && (!found.column || OidIsValid(part.column->varcollid)))
            found = part;
    }
    return found;
}

char *json_text_at(JsonbContainer *array, uint32 place)
{
    const JsonbValue *value = getIthJsonbValueFromContainer(array, place);
    return pnstrdup(value->val.string.val, value->val.string.len);
}
