#include "pg/scan/memo.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

/* A longer value is a payload rather than a name, and seldom comes again. */
#define MAX_VALUE_BYTES 128

Memo *memo_new(Node *expressions, int most_values)
{
    Bitmapset *columns = NULL;
    int member;
    pull_varattnos(expressions, 1, &columns);
    if (contain_mutable_functions(expressions) || !bms_get_singleton_member(columns, &member) ||
        member + FirstLowInvalidHeapAttributeNumber <= 0)
        return NULL;
    const Var *column = linitial(pull_var_clause(expressions, 0));
    ValueType *type = NEW(ValueType);
    Memo *memo = NEW(Memo);
    get_typlenbyval(column->vartype, &type->length, &type->by_value);
    *memo = (Memo){column->varattno - 1, .most_values = most_values};
    key_table_init(&memo->values, type);
    PUSH(memo->answers) = (Answer){0};
    return memo;
}

uint32 memo_number_slowly(Memo *memo, Datum value, bool adds)
{
    if (memo->values.type->length == -1 &&
        (varlena_is_toasted(DatumGetPointer(value)) ||
         varlena_bytes(DatumGetPointer(value)).size > MAX_VALUE_BYTES))
        return 0;
    return key_table_find(&memo->values, value, adds);
}

Answer *memo_find(Memo *memo, const TupleTableSlot *slot)
{
    if (slot->tts_isnull[memo->column])
        return NULL;
    /* The room comes first, so that a lack of memory leaves no value without an answer. */
    RESERVE(memo->answers, memo->answers.count + 1);
    const uint32 number = memo_number_slowly(memo, slot->tts_values[memo->column],
                                             memo->answers.count <= memo->most_values);
    if (number == (uint32)memo->answers.count)
        PUSH(memo->answers) = (Answer){0};
    return number ? &memo->answers.items[number] : NULL;
}
