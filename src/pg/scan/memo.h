/* Remembers the answers of immutable expressions over one column, such as a tag, by its value. */
#pragma once

#include "pg/rows/key_table.h"

/* A value and its answer take about this much memory. */
#define MEMO_BYTES_PER_VALUE 256

typedef struct Answer {
    Datum value;
    bool is_null;
    bool is_known;
} Answer;

typedef struct Memo {
    int column; /* This counts from 0. */
    KeyTable values;
    VECTOR(Answer) answers; /* These go by the values' numbers. The first is never known. */
    int most_values;
} Memo;

/* Returns NULL unless the expressions are immutable, and read exactly one column. */
Memo *memo_new(Node *expressions, int most_values);
/* Returns the place for the answer to the tuple's value, or NULL if that can't be remembered. */
Answer *memo_find(Memo *memo, const TupleTableSlot *slot);
uint32 memo_number_slowly(Memo *memo, Datum value, bool adds);

/* The value is not NULL. */
static pg_attribute_always_inline const Answer *memo_peek(Memo *memo, Datum value)
{
    const uint32 number = key_table_peek(&memo->values, value);
    return &memo->answers.items[likely(number) ? number : memo_number_slowly(memo, value, false)];
}
