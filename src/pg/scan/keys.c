#include "pg/scan/keys.h"

#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/builtins.h"

static int compare_keys(const void *a, const void *b, void *type)
{
    return value_order_keys(type, *(const Datum *)a, *(const Datum *)b);
}

void keys_sort(Keys *keys, ValueType *type)
{
    host_sort(keys->items, keys->count, sizeof(Datum), compare_keys, type);
    keys->count = (int)qunique_arg(keys->items, keys->count, sizeof(Datum), compare_keys, type);
}

static void name_argument(void *type)
{
    errcontext("a key that was asked for; the spec's keys have type %s", (const char *)type);
}

const Keys *keys_parse(ValueType *type, ArrayType *texts)
{
    Keys *keys = NEW(Keys);
    Datum element;
    bool is_null;
    ErrorContextCallback callback = {error_context_stack, name_argument, format_type_be(type->oid)};
    error_context_stack = &callback;
    for (ArrayIterator iterator = array_create_iterator(texts, 0, NULL);
         array_iterate(iterator, &element, &is_null);)
        if (!is_null)
            PUSH(*keys) = value_parse(type, TextDatumGetCString(element));
    error_context_stack = callback.previous;
    keys_sort(keys, type);
    return keys;
}

ArrayType *keys_print(const Keys *keys, ValueType *type)
{
    Datum *texts = NEW_ARRAY(Datum, keys->count);
    for (int i = 0; i < keys->count; i++)
        texts[i] = CStringGetTextDatum(value_print(type, keys->items[i]));
    return construct_array(texts, keys->count, TEXTOID, -1, false, TYPALIGN_INT);
}

bool keys_include(const Keys *keys, ValueType *type, Datum key)
{
    return keys->count > 0 &&
           bsearch_arg(&key, keys->items, keys->count, sizeof(Datum), compare_keys, type);
}
