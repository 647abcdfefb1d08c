/* Sets of Allen's 13 relations, and how two spans relate. */
#pragma once

#include "core/time/span.h"

typedef uint16_t Allen;

/* The bits are the stored format. A relation and its converse are neighbours. */
enum {
    ALLEN_NONE = 0,
    ALLEN_PRECEDES = 1 << 0,
    ALLEN_PRECEDED_BY = 1 << 1,
    ALLEN_MEETS = 1 << 2,
    ALLEN_MET_BY = 1 << 3,
    ALLEN_OVERLAPS = 1 << 4,
    ALLEN_OVERLAPPED_BY = 1 << 5,
    ALLEN_STARTS = 1 << 6,
    ALLEN_STARTED_BY = 1 << 7,
    ALLEN_DURING = 1 << 8,
    ALLEN_CONTAINS = 1 << 9,
    ALLEN_FINISHES = 1 << 10,
    ALLEN_FINISHED_BY = 1 << 11,
    ALLEN_EQUALS = 1 << 12,
    ALLEN_ANY = (1 << 13) - 1,

    ALLEN_LEFT = ALLEN_PRECEDES | ALLEN_MEETS,
    ALLEN_RIGHT = ALLEN_PRECEDED_BY | ALLEN_MET_BY,
    ALLEN_DISJOINT = ALLEN_LEFT | ALLEN_RIGHT,
    ALLEN_INTERSECTS = ALLEN_ANY & ~ALLEN_DISJOINT,
    ALLEN_COVERS = ALLEN_CONTAINS | ALLEN_STARTED_BY | ALLEN_FINISHED_BY | ALLEN_EQUALS,
    ALLEN_COVERED_BY = ALLEN_DURING | ALLEN_STARTS | ALLEN_FINISHES | ALLEN_EQUALS,
    ALLEN_ENDS_EARLIER = ALLEN_LEFT | ALLEN_OVERLAPS | ALLEN_STARTS | ALLEN_DURING,
    ALLEN_ENDS_TOGETHER = ALLEN_FINISHES | ALLEN_FINISHED_BY | ALLEN_EQUALS,
};

#define ALLEN_COUNT 13

/* The endpoints of a pair of intervals. */
typedef enum Endpoint { A_START, A_END, B_START, B_END, ENDPOINT_COUNT } Endpoint;

/* For each relation, the smallest example: the rank of each endpoint. */
extern const int8_t allen_ranks[ALLEN_COUNT][ENDPOINT_COUNT];

static inline Allen allen_converse(Allen set)
{
    return (Allen)(((set & 0x555) << 1) | ((set & 0xAAA) >> 1) | (set & ALLEN_EQUALS));
}

Allen allen_compose(Allen first, Allen second);

extern const Allen allen_by_order[3][3][3];

/* The one relation between two exact values, without a branch. */
static inline Allen allen_relate_exact(Moment a_start, Moment a_end, Moment b_start, Moment b_end)
{
    int a_instant = a_start == a_end;
    int b_instant = b_start == b_end;
    int starts = 1 + compare64(a_start, b_start);
    int ends = 1 + compare64(a_end, b_end) + (a_end == b_end) * (a_instant - b_instant);
    int apart = (a_end < b_start) | (b_end < a_start);
    int touch = ((a_end == b_start) & !a_instant) | ((b_end == a_start) & !b_instant);
    /* NOLINTNEXTLINE(clang-analyzer-core.*): valid values never both touch and lie apart. */
    return allen_by_order[2 * apart + touch][starts][ends];
}

/* Every relation that some choice of true times gives. */
Allen allen_relate(const Span *a, const Span *b);

static inline Verdict allen_judge(Allen possible, Allen wanted)
{
    return !(possible & wanted) ? VERDICT_NO : possible & ~wanted ? VERDICT_MAYBE : VERDICT_YES;
}

/* allen_text.c */

/* One relation or named set, in any letter case. */
bool allen_lookup(const char *name, Allen *set);
const char *allen_hint(const char *unknown_name);
/* Returns what is wrong, or NULL. */
const Fault *allen_parse(const char *literal, Allen *set);
/* The 13 names joined by "|", or "none". */
char *allen_print(Allen set);
/* The same, but with the names of sets where they fit. */
char *allen_print_briefly(Allen set);
