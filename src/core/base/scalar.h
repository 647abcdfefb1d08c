/* A value as the core carries it: a number's bits, an integer, a truth, or the Id of a text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct Scalar {
    int64_t word;
    bool is_null;
} Scalar;

typedef enum ScalarKind { SCALAR_NUMBER, SCALAR_TEXT, SCALAR_TRUTH, SCALAR_INTEGER } ScalarKind;

#define SCALAR_NULL ((Scalar){0, true})

static inline Scalar scalar_of_integer(int64_t integer)
{
    return (Scalar){integer, false};
}

static inline Scalar scalar_of_number(double number)
{
    Scalar scalar = {0};
    memcpy(&scalar.word, &number, sizeof(number));
    return scalar;
}

static inline double word_as_number(int64_t word)
{
    double number;
    memcpy(&number, &word, sizeof(number));
    return number;
}

static inline bool scalar_is_true(Scalar scalar)
{
    return !scalar.is_null && scalar.word != 0;
}
