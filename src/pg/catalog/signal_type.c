#include "pg/catalog/signal_type.h"

#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/catalog/formula.h"
#include "pg/catalog/sql_text.h"

SignalType signal_type_of(const Node *expression)
{
    const Oid type = getBaseType(exprType(expression));
    const Oid collation = exprCollation(expression);
    if (type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID)
        return (SignalType){FLOAT8OID};
    /* The text of an anonymous record can't be read back. */
    if (type == VARCHAROID || type == BPCHAROID || type == NAMEOID || type == CHAROID ||
        get_typtype(type) == TYPTYPE_PSEUDO)
        return (SignalType){TEXTOID, OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID};
    return (SignalType){type, OidIsValid(collation) ? collation : get_typcollation(type)};
}

static Node *through_text(Node *expression, SignalType type)
{
    CoerceViaIO *cast = makeNode(CoerceViaIO);
    cast->arg = (Expr *)expression;
    cast->resulttype = type.oid;
    cast->resultcollid = type.collation;
    cast->coerceformat = COERCE_IMPLICIT_CAST;
    cast->location = -1;
    return (Node *)cast;
}

Node *signal_carried(Node *expression)
{
    /* A real counts as the decimal that it prints as. */
    if (getBaseType(exprType(expression)) == FLOAT4OID)
        return through_text(expression, (SignalType){FLOAT8OID});
    return sql_cast(NULL, expression, signal_carrier(signal_type_of(expression).oid),
                    COERCION_EXPLICIT);
}

Node *signal_leaf(int place, SignalType type)
{
    if (signal_carrier(type.oid) == FLOAT8OID || type.oid == TEXTOID)
        return leaf_param(place, type.oid, type.collation);
    return through_text(leaf_param(place, TEXTOID, type.collation), type);
}

void node_set_type(FlowNode *node, SignalType type)
{
    node->values = signal_carrier(type.oid) == FLOAT8OID ? SCALAR_NUMBER : SCALAR_TEXT;
    node->is_decimal = type.oid == NUMERICOID;
    if (node->values == SCALAR_NUMBER ||
        (type.oid == TEXTOID && type.collation == DEFAULT_COLLATION_OID))
        return;
    SignalType *copy = NEW(SignalType);
    *copy = type;
    node->type = copy;
}

SignalType node_type(const FlowNode *node)
{
    if (node->type)
        return *node->type;
    switch (node->values) {
    case SCALAR_NUMBER:
        return (SignalType){node->is_decimal ? NUMERICOID : FLOAT8OID};
    case SCALAR_TEXT:
        return (SignalType){TEXTOID, DEFAULT_COLLATION_OID};
    case SCALAR_TRUTH:
        return (SignalType){BOOLOID};
    default:
        return (SignalType){INT8OID};
    }
}

Node *node_leaf(int place, const FlowNode *node)
{
    const SignalType type = node_type(node);
    if (node->is_duration) {
        Const *second =
            makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
                      PointerGetDatum(interval_from_duration(USECS_PER_SEC)), false, false);
        return (Node *)makeFuncExpr(F_INTERVAL_MUL, INTERVALOID,
                                    list_make2(second, leaf_param(place, FLOAT8OID, InvalidOid)),
                                    InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
    }
    return node->values == SCALAR_TEXT ? signal_leaf(place, type)
                                       : leaf_param(place, type.oid, InvalidOid);
}
