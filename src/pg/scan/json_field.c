#include "pg/scan/json_field.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"

/* Returns the call of the operator that the node casts to a number, or NULL. */
static const OpExpr *operator_under_cast(const Node *node)
{
    const FuncExpr *cast = (const FuncExpr *)node;
    const bool is_through_text =
        IsA(node, CoerceViaIO) && (exprType(node) == FLOAT8OID || exprType(node) == NUMERICOID);
    if (!is_through_text && !(IsA(node, FuncExpr) &&
                              (cast->funcid == F_FLOAT8_JSONB || cast->funcid == F_NUMERIC_JSONB)))
        return NULL;
    const OpExpr *lookup =
        is_through_text ? (void *)((const CoerceViaIO *)node)->arg : linitial(cast->args);
    return IsA(lookup, OpExpr) && (lookup->opfuncid == F_JSONB_OBJECT_FIELD_TEXT ||
                                   lookup->opfuncid == F_JSONB_OBJECT_FIELD)
               ? lookup
               : NULL;
}

static Node *take_out(Node *node, void *context)
{
    JsonField *field = context;
    const OpExpr *lookup = node && !field->column ? operator_under_cast(node) : NULL;
    const Var *column = lookup ? linitial(lookup->args) : NULL;
    const Const *name = lookup ? lsecond(lookup->args) : NULL;
    if (!lookup || !IsA(column, Var) || column->varattno <= 0 || !IsA(name, Const) ||
        name->constisnull)
        return expression_tree_mutator(node, take_out, context);
    *field = (JsonField){column, varlena_bytes((char *)DatumGetTextPP(name->constvalue)),
                         exprType(node)};
    return (Node *)makeVar(1, column->varattno, field->type, -1, InvalidOid, 0);
}

Node *json_field_take_out(Node *planned, JsonField *field)
{
    return take_out(planned, field);
}

Datum json_field_find(const JsonField *field, Datum payload, JsonCopy *copy)
{
    char *stored = DatumGetPointer(payload);
    JsonbValue value;
    if (varlena_is_toasted(stored))
        return 0;
    JsonbContainer *object =
        VARATT_IS_SHORT(stored)
            ? memcpy(copy->bytes + VARHDRSZ, VARDATA_SHORT(stored), VARSIZE_ANY_EXHDR(stored))
            : VARDATA(stored);
    return JsonContainerIsObject(object) &&
                   getKeyJsonValueFromContainer(object, field->name.data, (int)field->name.size,
                                                &value) &&
                   value.type == jbvNumeric
               ? PointerGetDatum(value.val.numeric)
               : 0;
}
