/* Between the core's terms and the server's. */
#pragma once

#include "pg/common/compat.h"

#include "executor/spi.h"

#include "core/time/moment.h"

/* Throws, unless `context` collects soft errors. */
void fault_report(const Fault *fault, fmNodePtr context);
/* For an error context callback: the position of a parser's error is one in `text`. */
void errors_point_into(const char *text);

/* Refuses months, and anything past DURATION_MAX. `what` names the value in the error. */
Duration duration_from_interval(const Interval *interval, const char *what);
/* Refuses a decimal comma, which PostgreSQL would read as two fields. */
void duration_check_text(const char *text, const char *what);
Duration duration_not_negative(Duration duration, const char *what);
Interval *interval_from_duration(Wide duration);

/* ISO 8601 with an offset, which reads back the same under every DateStyle. */
char *moment_print(Moment moment);

/* With its type's output function. */
char *datum_print(Oid type, Datum value);
/* Until the current level of settings (NewGUCNestLevel) ends. */
void setting_override(const char *name, const char *value);
/* Takes what an SPI call returned. */
void spi_check(int result);
/* Within an SPI connection. It lasts until SPI_freeplan. */
SPIPlanPtr spi_keep_plan(const char *sql, int count, Oid *types);
/*
 * Within an SPI connection, adds what a query gives to `rows`. Unless `columns` is NULL, a result
 * with other types is an error with the message `mismatch`.
 */
void spi_select_into(Tuplestorestate *rows, SPIPlanPtr plan, const NullableDatum *arguments,
                     TupleDesc columns, const char *mismatch);

/* Either text can be NULL. */
static inline bool texts_are_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* NULL comes first. */
static inline int compare_texts_or_null(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}
