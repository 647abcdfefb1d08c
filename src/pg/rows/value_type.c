#include "pg/rows/value_type.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "core/base/vector.h"

ValueType *value_type_new(Oid oid, int32 typmod, Oid collation, const char *what)
{
    const TypeCacheEntry *cache = lookup_type_cache(oid, TYPECACHE_LT_OPR);
    if (!OidIsValid(cache->lt_opr))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s has type %s, which has no order", what, format_type_be(oid)),
                errhint("Cast it to a type that ORDER BY can sort, such as text."));

    ValueType *type = NEW(ValueType);
    *type = (ValueType){oid, typmod, collation, cache->typlen, cache->typbyval, VALUE_OTHER};
    if (oid == INT2OID || oid == INT4OID || oid == INT8OID)
        type->class = VALUE_INTEGER;
    else if (oid == TEXTOID && OidIsValid(collation) && get_collation_isdeterministic(collation))
        type->class = VALUE_TEXT;
    type->order.ssup_cxt = CurrentMemoryContext;
    type->order.ssup_collation = collation;
    PrepareSortSupportFromOrderingOp(cache->lt_opr, &type->order);

    Oid output;
    bool is_varlena;
    getTypeOutputInfo(oid, &output, &is_varlena);
    fmgr_info(output, &type->output);
    return type;
}

char *value_print(ValueType *type, Datum value)
{
    return OutputFunctionCall(&type->output, value);
}

Datum value_parse(const ValueType *type, const char *text)
{
    Oid input;
    Oid parameter;
    getTypeInputInfo(type->oid, &input, &parameter);
    return OidInputFunctionCall(input, unconstify(char *, text), parameter, type->typmod);
}

Datum value_flatten(const ValueType *type, Datum value)
{
    return type->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value;
}

size_t value_size(const ValueType *type, Datum value)
{
    return type->by_value ? 0 : datumGetSize(value, false, type->length);
}

int64 value_rank(const ValueType *type, Datum value)
{
    if (type->class != VALUE_TEXT)
        return type->class == VALUE_INTEGER ? value_as_integer(type, value) : 0;
    const text *string = (const text *)DatumGetPointer(value);
    uint64 prefix = 0;
    for (size_t i = 0; i < sizeof(prefix); i++)
        prefix = prefix << 8 | (i < VARSIZE_ANY_EXHDR(string) ? (uint8)VARDATA_ANY(string)[i] : 0);
    return (int64)(prefix >> 1);
}

int value_compare_keys(ValueType *type, Datum a, Datum b)
{
    if (type->class == VALUE_INTEGER)
        return compare64(value_as_integer(type, a), value_as_integer(type, b));
    if (type->class == VALUE_OTHER)
        return ApplySortComparator(a, false, b, false, &type->order);
    const text *x = (const text *)DatumGetPointer(a);
    const text *y = (const text *)DatumGetPointer(b);
    int order =
        memcmp(VARDATA_ANY(x), VARDATA_ANY(y), Min(VARSIZE_ANY_EXHDR(x), VARSIZE_ANY_EXHDR(y)));
    return order != 0 ? order : compare64((int64)VARSIZE_ANY_EXHDR(x), (int64)VARSIZE_ANY_EXHDR(y));
}

int value_order_keys(ValueType *type, Datum a, Datum b)
{
    int order = compare64(value_rank(type, a), value_rank(type, b));
    return order != 0 ? order : value_compare_keys(type, a, b);
}

const char *text_for_storing(const char *text)
{
    return GetDatabaseEncoding() == PG_SQL_ASCII
               ? text
               : pg_server_to_any(text, (int)strlen(text), PG_UTF8);
}

Datum parse_stored_text(const ValueType *type, const char *text)
{
    return value_parse(
        type, pg_any_to_server(text, (int)strlen(text),
                               GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8));
}
