/* Splits an intervalts literal into its timestamps, which the caller then parses. */
#pragma once

#include "core/base/host.h"

typedef struct BoundText {
    char *earliest;
    char *latest; /* the same pointer as `earliest` when the bound is exact */
} BoundText;

typedef struct SpanText {
    bool is_period;
    BoundText start;
    BoundText end;
} SpanText;

/* How many commas a literal may hold. */
#define SPAN_TEXT_MAX_COMMAS 16

/*
 * A timestamp may hold commas itself ("March 1, 2024"), so a period can have several readings:
 * `comma` picks the one that separates its bounds. Returns NULL, or what is wrong.
 */
const char *span_text_split(const char *literal, int comma, SpanText *parts);
int span_text_count_commas(const char *literal);
