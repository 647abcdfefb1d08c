/* The type of a key or an id: how its values are ordered, copied and printed. */
#pragma once

#include "pg/common/host.h"

#include "utils/sortsupport.h"

typedef enum ValueClass { VALUE_INTEGER, VALUE_TEXT, VALUE_OTHER } ValueClass;

typedef struct ValueType {
    Oid oid;
    int32 typmod; /* for a ROW, its registered description */
    Oid collation;
    int16 length;
    bool by_value;
    ValueClass class; /* text only if equal values have equal bytes */
    bool is_hidden;   /* of an id that only decides ties, and is in no result */
    SortSupportData order;
    FmgrInfo output;
} ValueType;

/* `what` names the expression if its type has no order. */
ValueType *value_type_new(Oid oid, int32 typmod, Oid collation, const char *what);
char *value_print(ValueType *type, Datum value);
Datum value_parse(const ValueType *type, const char *text);
/* Stored text is UTF-8, so that a dump can be restored into another encoding. */
const char *text_for_storing(const char *text);
Datum parse_stored_text(const ValueType *type, const char *text);

/* The value in one piece, with a full header. It may be the one given. */
Datum value_flatten(const ValueType *type, Datum value);
/* Of a flat value; 0 if it is passed by value. */
size_t value_size(const ValueType *type, Datum value);

/* An order that brings equal keys together. Keys with different ranks need no comparison. */
int64 value_rank(const ValueType *type, Datum value);
int value_compare_keys(ValueType *type, Datum a, Datum b);
/* By rank, then by comparison. */
int value_order_keys(ValueType *type, Datum a, Datum b);

static inline int64 value_as_integer(const ValueType *type, Datum value)
{
    return type->length == 4   ? DatumGetInt32(value)
           : type->length == 8 ? DatumGetInt64(value)
                               : DatumGetInt16(value);
}
