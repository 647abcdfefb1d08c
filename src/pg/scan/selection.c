#include "pg/scan/selection.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_func.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "pg/common/extension.h"
#include "pg/scan/stamp_bounds.h"
#include "pg/types/datums.h"

Selection selection_of_all(const Binding *binding)
{
    Selection selection = {binding_processes(binding),
                           .now = GetCurrentTransactionStartTimestamp()};
    FOR_SLOTS (process, selection.processes)
        selection.cuts[process] = CUT_NONE;
    return selection;
}

bool selection_is_partial(const Selection *selection)
{
    FOR_SLOTS (process, selection->processes)
        if (selection->cuts[process].from != MOMENT_PAST ||
            selection->cuts[process].to != MOMENT_FUTURE ||
            selection->cuts[process].latest_end != MOMENT_FUTURE)
            return true;
    return selection->keys != NULL;
}

static Node *constant(Oid type, Datum value)
{
    return (Node *)makeConst(type, -1, InvalidOid, get_typlen(type), value, false,
                             get_typbyval(type));
}

static Node *possibly_intersects(const Binding *binding, Node *time, Moment from, Moment to)
{
    Oid types[] = {binding->intervalts, extension_type("allen"), binding->intervalts};
    Oid function = LookupFuncName(list_make2(makeString("predrel"), makeString("possibly")),
                                  lengthof(types), types, false);
    List *arguments = list_make3(
        copyObject(time),
        constant(types[1], UInt16GetDatum(ALLEN_ANY & ~(ALLEN_PRECEDES | ALLEN_PRECEDED_BY))),
        constant(types[2], span_datum(span_exact(from, to))));
    return (Node *)makeFuncExpr(function, BOOLOID, arguments, InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL);
}

List *time_conditions(const Binding *binding, Node *time, Moment from, Moment to)
{
    Oid type = getBaseType(exprType(time));
    from = moment_floor(moment_widen(from) - 1);
    to = moment_ceiling(moment_widen(to) + 1);
    if ((from == MOMENT_PAST && to == MOMENT_FUTURE) || from >= to ||
        contain_volatile_functions(time))
        return NIL;
    if (type == binding->intervalts)
        return list_make1(possibly_intersects(binding, time, from, to));
    if (type == TSTZRANGEOID) {
        RangeBound lower = {Int64GetDatum(from), from == MOMENT_PAST, true, true};
        RangeBound upper = {Int64GetDatum(to), to == MOMENT_FUTURE, true, false};
        return list_make1(compare_with_constant(
            time, "&&", type,
            PointerGetDatum(
                RANGE_MAKE(lookup_type_cache(type, TYPECACHE_RANGE_INFO), &lower, &upper))));
    }
    return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID
               ? stamp_bounds(time, from, to)
               : NIL;
}

static List *cut_conditions(const Binding *binding, int process, const Cut *cut)
{
    Node *stamp = binding->as_written[process][ROLE_STAMP];
    Node *finish = binding->as_written[process][ROLE_FINISH];
    if (!finish)
        return time_conditions(binding, stamp, cut->from, cut->to);

    List *conditions = time_conditions(binding, stamp, cut->earliest_start, cut->to);
    List *reaches = type_is_range(getBaseType(exprType(finish)))
                        ? NIL
                        : time_conditions(binding, finish, cut->from, cut->latest_end);
    if (reaches == NIL || cut->latest_end != MOMENT_FUTURE)
        return list_concat(conditions, reaches);
    NullTest *is_ongoing = makeNode(NullTest);
    is_ongoing->arg = (Expr *)copyObject(finish);
    is_ongoing->nulltesttype = IS_NULL;
    is_ongoing->location = -1;
    return lappend(conditions, make_orclause(list_make2(make_ands_explicit(reaches), is_ongoing)));
}

static List *key_conditions(Node *key, Datum *values, int count)
{
    List *conditions = NIL;
    if (IsA(key, RowExpr)) {
        ListCell *field;
        foreach (field, ((RowExpr *)key)->args) {
            Datum *parts = NEW_ARRAY(Datum, count);
            bool is_null = false;
            for (int i = 0; i < count && !is_null; i++)
                parts[i] =
                    GetAttributeByNum(DatumGetHeapTupleHeader(values[i]),
                                      (AttrNumber)(foreach_current_index(field) + 1), &is_null);
            if (!is_null)
                conditions = list_concat(conditions, key_conditions(lfirst(field), parts, count));
        }
        return conditions;
    }

    const TypeCacheEntry *type = lookup_type_cache(exprType(key), TYPECACHE_EQ_OPR);
    Oid array_type = get_array_type(type->type_id);
    if (!OidIsValid(array_type) || !OidIsValid(type->eq_opr) || type->type_id == RECORDOID ||
        contain_volatile_functions(key))
        return NIL;
    ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
    Const *array = (Const *)constant(
        array_type, PointerGetDatum(construct_array(values, count, type->type_id, type->typlen,
                                                    type->typbyval, type->typalign)));
    array->constcollid = type->typcollation;
    test->opno = type->eq_opr;
    test->opfuncid = get_opcode(type->eq_opr);
    test->useOr = true;
    test->inputcollid = exprCollation(key);
    test->args = list_make2(copyObject(key), array);
    test->location = -1;
    return list_make1(test);
}

/* For predrel.match. In any case, which the extractor then checks. */
static Node *has_name(Node *label, const char *name)
{
    CollateExpr *collated = makeNode(CollateExpr);
    *collated = (CollateExpr){collated->xpr, copyObject((Expr *)label), DEFAULT_COLLATION_OID, -1};
    Expr *folded =
        (Expr *)makeFuncExpr(F_LOWER_TEXT, TEXTOID, list_make1(collated), DEFAULT_COLLATION_OID,
                             DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);
    return (Node *)make_opclause(TextEqualOperator, BOOLOID, false, folded,
                                 (Expr *)makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                                                   CStringGetTextDatum(host_fold_case(name)), false,
                                                   false),
                                 InvalidOid, DEFAULT_COLLATION_OID);
}

Node *selection_condition(const Selection *selection, const Binding *binding, const Source *source)
{
    List *alternatives = NIL;
    FOR_SLOTS (process, source->processes & selection->processes) {
        Node *filter = binding->expressions[process][ROLE_FILTER];
        Node *key = binding->expressions[process][ROLE_KEY];
        List *conditions = NIL;
        if (filter && binding->spec->query)
            conditions =
                list_make1(has_name(filter, spec_process(binding->spec, (int)process)->name));
        else if (filter && !contain_volatile_functions(filter))
            conditions = list_make1(copyObject(filter));
        conditions = list_concat(conditions,
                                 cut_conditions(binding, (int)process, &selection->cuts[process]));
        if (key && selection->keys)
            conditions = list_concat(
                conditions, key_conditions(key, selection->keys->items, selection->keys->count));
        if (conditions == NIL)
            return NULL;
        alternatives = lappend(alternatives, make_ands_explicit(conditions));
    }
    return list_length(alternatives) == 1 ? linitial(alternatives)
                                          : (Node *)make_orclause(alternatives);
}
