/* A solution as the columns (key, span, spans, ids, verdict). */
#pragma once

#include "pg/rows/id_store.h"

#include "utils/array.h"

#include "core/detect/detector.h"

enum {
    SOLUTION_KEY,
    SOLUTION_SPAN,
    SOLUTION_SPANS,
    SOLUTION_IDS,
    SOLUTION_VERDICT,
    SOLUTION_COLUMNS
};

/* The values are rewritten in place for each solution, since there can be millions. */
typedef struct SolutionRow {
    /* With room for one more column, which starts as NULL. */
    Datum values[SOLUTION_COLUMNS + 1];
    bool nulls[SOLUTION_COLUMNS + 1];

    const Pattern *pattern;
    MemoryContext scratch;
    Oid intervalts;
    Span span;
    Moment finish;    /* the span can end a microsecond later */
    ArrayType *spans; /* for when every slot is filled */
    ArrayType *no_ids;
    Datum verdicts[VERDICT_YES + 1];
} SolutionRow;

SolutionRow *solution_row_new(const Pattern *pattern);
/* `key` is text, or 0. The values are valid until the next call. */
void solution_row_fill(SolutionRow *row, Datum key, const Solution *solution, const IdStore *ids);
