#include "pg/live/catalog/tags.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/live/catalog/readers.h"
#include "pg/types/datums.h"

/* A row can pass the filter only if the column has one of the values. */
typedef struct Tags {
    const Var *column; /* This is NULL if the filter says no such thing. */
    List *values;
} Tags;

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

static Tags tags_of(Node *filter)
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
        const Tags part = tags_of(lfirst(cell));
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

/* A user's function can be replaced while open transactions still go by its old result. */
static Node *stable_filter(const Monitor *monitor, int process)
{
    const Watched *watched = monitor_watched(monitor, process);
    if (!watched || !watched->is_built_in)
        return NULL;
    return eval_const_expressions(NULL, monitor->binding->expressions[process][ROLE_FILTER]);
}

void tags_store(const Monitor *monitor)
{
    StringInfoData json;
    ListCell *cell;
    initStringInfo(&json);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    for (int process = 0; process < spec_process_count(monitor->spec); process++) {
        const Oid source = monitor->stored.sources[process];
        const Tags tags = tags_of(stable_filter(monitor, process));
        appendStringInfoChar(&json, process == 0 ? '[' : ',');
        if (!tags.column || get_attgenerated(source, tags.column->varattno)) {
            appendStringInfoString(&json, "null");
            continue;
        }
        appendStringInfoChar(&json, '[');
        escape_json(&json, get_attname(source, tags.column->varattno, false));
        foreach (cell, tags.values) {
            appendStringInfoChar(&json, ',');
            escape_json(&json, lfirst(cell));
        }
        appendStringInfoChar(&json, ']');
    }
    become_caller(caller);
    call_as_extension("UPDATE predrel._monitor SET tags = $2::jsonb WHERE spec = $1", 2,
                      (Oid[]){TEXTOID, TEXTOID},
                      (Datum[]){CStringGetTextDatum(monitor->stored.name),
                                CStringGetTextDatum(psprintf("%s]", json.data))},
                      NULL);
    CacheInvalidateRelcacheByRelid(monitor_announcer());
    CommandCounterIncrement();
}
