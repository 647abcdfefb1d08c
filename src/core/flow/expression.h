/*
 * A user's expression over numbered leaves. The host parses and evaluates it. A simple one also has
 * a program, which runs here, and leaves to the host whatever could overflow or fail.
 */
#pragma once

#include "core/base/scalar.h"
#include "core/shape/interval.h"

#define MAX_PROGRAM_DEPTH 32
/* Every integer type of PostgreSQL's but smallint holds what is below this, and so does a double.
 */
#define SMALL_LIMIT 2147483647.0

typedef enum Operation {
    PUSH_CONSTANT,
    PUSH_NUMBER,
    PUSH_INTEGER,
    NEGATE,
    TAKE_ABSOLUTE,
    REQUIRE_SMALL, /* the result of integer arithmetic */
    ROUND_DECIMAL, /* the product or quotient of two decimals */
    TEST_NULL,
    LOGICAL_NOT,
    /* These take two operands. */
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    ADD_DECIMALS,
    COMPARE,
    LOGICAL_AND,
    LOGICAL_OR,
    GREATER_OF, /* This skips a NULL, and is only for values with slopes. */
} Operation;

enum { ACCEPTS_LESS = 1, ACCEPTS_EQUAL = 2, ACCEPTS_GREATER = 4, ACCEPTS_ALL = 7 };

typedef struct Instruction {
    Operation operation;
    int argument;    /* a leaf, or the orders that a comparison accepts */
    double constant; /* NaN for NULL */
} Instruction;

typedef struct Expression {
    ScalarKind kind;
    VECTOR(Instruction) program; /* in postfix order; empty if there is none */
} Expression;

struct SignalType;

typedef struct Evaluator {
    /* With `is_tolerant`, an error gives NULL. */
    Scalar (*evaluate)(struct Evaluator *evaluator, const Expression *expression,
                       const Scalar *leaves, Moment at, bool is_tolerant);
    /* The start of the host's calendar period that contains `at`, and that of the next. */
    Moment (*find_period)(const void *calendar, Moment at, Moment *next);
    /* Compares two values that are carried as text, in the order of the host's type. */
    int (*compare_texts)(struct Evaluator *evaluator, const struct SignalType *type, Id a, Id b);
    int64_t failures; /* the errors that gave NULL */
    bool is_hushed;   /* a monitor has been told of the next one already */
} Evaluator;

/* `at` is for the host's errors. */
Scalar expression_evaluate(const Expression *expression, Evaluator *evaluator, const Scalar *leaves,
                           Moment at, bool is_tolerant);
