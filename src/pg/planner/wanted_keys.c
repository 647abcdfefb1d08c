#include "pg/planner/wanted_keys.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/common/guard.h"
#include "pg/rows/key_identity.h"
#include "pg/scan/binding.h"
#include "pg/scan/keys.h"

typedef struct KeyQuestion {
    const Spec *spec;
    Oid read_as;
    Oid type; /* of each value */
    Datum *values;
    bool *nulls;
    int count;

    ValueType *key;
    ArrayType *texts;
} KeyQuestion;

static bool is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Which of 1.0 and 1.00 stands for a key depends on the order in which its rows are read. */
static bool has_one_text(const ValueType *key)
{
    return key_has_identity(key) && key->oid != NUMERICOID && key->oid != FLOAT4OID &&
           key->oid != FLOAT8OID && key->oid != BPCHAROID;
}

static bool values_name_keys(const KeyQuestion *question)
{
    if (question->read_as == TEXTOID)
        return question->type == TEXTOID && has_one_text(question->key);
    if (question->key->class == VALUE_INTEGER)
        return is_integer(question->read_as) && is_integer(question->type);
    return question->read_as == question->key->oid && question->type == question->key->oid;
}

static void parse_keys(void *context)
{
    const KeyQuestion *question = context;
    keys_parse(question->key, question->texts);
}

static void answer(void *context)
{
    KeyQuestion *question = context;
    question->key = binding_new(question->spec)->key;
    if (!question->key || spec_has_groups(question->spec) || !values_name_keys(question))
        return;
    int count = 0;
    for (int i = 0; i < question->count; i++)
        if (!question->nulls[i])
            question->values[count++] =
                CStringGetTextDatum(datum_print(question->type, question->values[i]));
    question->texts = construct_array(question->values, count, TEXTOID, -1, false, TYPALIGN_INT);
    /* A text that is no key at all must not become an error. */
    if (question->type != question->key->oid && attempt(parse_keys, question))
        question->texts = NULL;
}

ArrayType *wanted_keys(const Spec *spec, Oid read_as, NullableDatum value, Oid type, bool is_list)
{
    KeyQuestion question = {spec,         read_as,       is_list ? get_element_type(type) : type,
                            &value.value, &value.isnull, 1};
    if (is_list && !value.isnull) {
        int16 length;
        bool by_value;
        char alignment;
        get_typlenbyvalalign(question.type, &length, &by_value, &alignment);
        deconstruct_array(DatumGetArrayTypeP(value.value), question.type, length, by_value,
                          alignment, &question.values, &question.nulls, &question.count);
    }
    spec_run(spec, answer, &question);
    return question.texts;
}
