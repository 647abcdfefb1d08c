#include "pg/rows/key_identity.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/rows/value_type.h"

/* Longer ones are digested, so that they fit an index. */
#define MAX_IDENTITY 200

static bool has_identity(Oid type, int32 typmod, Oid collation)
{
    type = getBaseType(type);
    if (type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID || type_is_enum(type))
        return true;
    if (type == BPCHAROID)
        return OidIsValid(collation) && get_collation_isdeterministic(collation);
    if (type_is_rowtype(type) && (type != RECORDOID || typmod >= 0)) {
        TupleDesc fields = lookup_rowtype_tupdesc_copy(type, typmod);
        for (int i = 0; i < fields->natts; i++) {
            Form_pg_attribute field = TupleDescAttr(fields, i);
            if (!field->attisdropped &&
                !has_identity(field->atttypid, field->atttypmod, field->attcollation))
                return false;
        }
        return true;
    }
    const TypeCacheEntry *cache = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
    Oid test = get_opfamily_proc(cache->btree_opf, cache->btree_opintype, cache->btree_opintype,
                                 BTEQUALIMAGE_PROC);
    return OidIsValid(test) && DatumGetBool(OidFunctionCall1Coll(
                                   test, collation, ObjectIdGetDatum(cache->btree_opintype)));
}

bool key_has_identity(const ValueType *type)
{
    return has_identity(type->oid, type->typmod, type->collation);
}

static char *canonical_row(HeapTupleHeader row)
{
    TupleDesc fields =
        lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
    StringInfoData text;
    initStringInfo(&text);
    for (int i = 0; i < fields->natts; i++) {
        bool is_null = true;
        if (TupleDescAttr(fields, i)->attisdropped)
            continue;
        Datum field = GetAttributeByNum(row, (AttrNumber)(i + 1), &is_null);
        appendStringInfo(&text, "%s,",
                         is_null ? ""
                                 : quote_literal_cstr(key_canonical_text(
                                       TupleDescAttr(fields, i)->atttypid, field)));
    }
    return text.data;
}

char *key_canonical_text(Oid type, Datum value)
{
    type = getBaseType(type);
    if (type_is_rowtype(type))
        return canonical_row(DatumGetHeapTupleHeader(value));
    if (type == NUMERICOID)
        value = DirectFunctionCall1(numeric_trim_scale, value);
    else if (type == BPCHAROID)
        value = DirectFunctionCall1(rtrim1, value);
    else if ((type == FLOAT8OID && DatumGetFloat8(value) == 0) ||
             (type == FLOAT4OID && DatumGetFloat4(value) == 0))
        return "0";
    return datum_print(type, value);
}

const char *key_identity_of_text(const char *canonical)
{
    if (strlen(canonical) <= MAX_IDENTITY || pg_mbstrlen(canonical) <= MAX_IDENTITY)
        return psprintf("=%s", canonical);
    Datum digest =
        DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(text_for_storing(canonical)));
    return psprintf("#%s", TextDatumGetCString(DirectFunctionCall2(binary_encode, digest,
                                                                   CStringGetTextDatum("hex"))));
}

const char *key_identity(const ValueType *type, Datum key, const char *label)
{
    return key_identity_of_text(type->class == VALUE_OTHER ? key_canonical_text(type->oid, key)
                                                           : label);
}
