/*
 * GiST for intervalts. A value is a small box in the plane of (start, end), so this is an
 * R-tree. An inner key has the same four fields, but need not be a valid value.
 */
#include "pg/types/relation_test.h"

#include "access/gist.h"
#include "utils/sortsupport.h"

#define ENTRY_SPAN(entry) DatumGetSpan((entry).key)

/* The share of a page that each half of a split gets at least. */
#define MIN_SPLIT_SHARE 0.3
/* Wider than any finite range, so that endless periods gather on pages of their own. */
#define INFINITE_WIDTH 1e20

static void box_include(Span *box, const Span *value)
{
    box->start_lo = Min(box->start_lo, value->start_lo);
    box->start_hi = Max(box->start_hi, value->start_hi);
    box->end_lo = Min(box->end_lo, value->end_lo);
    box->end_hi = Max(box->end_hi, value->end_hi);
}

/* The relations that are left when an endpoint of a is certainly below, or above, one of b. */
static Allen allowed_by(Moment a_lo, Moment a_hi, Moment b_lo, Moment b_hi, Allen if_below,
                        Allen if_above, Allen if_equal)
{
    return (a_lo <= b_hi ? if_below : 0) | (a_hi >= b_lo ? if_above : 0) |
           (a_lo <= b_hi && a_hi >= b_lo ? if_equal : 0);
}

/* Every relation that a value in the box could have. Equal bounds allow any order, for instants. */
static Allen box_relations(const Span *box, const Span *b)
{
    const Allen starts_first = ALLEN_LEFT | ALLEN_OVERLAPS | ALLEN_FINISHED_BY | ALLEN_CONTAINS;
    return allowed_by(box->start_lo, box->start_hi, b->start_lo, b->start_hi, starts_first,
                      allen_converse(starts_first),
                      ALLEN_STARTS | ALLEN_STARTED_BY | ALLEN_EQUALS) &
           allowed_by(box->end_lo, box->end_hi, b->end_lo, b->end_hi, ALLEN_ENDS_EARLIER,
                      allen_converse(ALLEN_ENDS_EARLIER), ALLEN_ENDS_TOGETHER) &
           allowed_by(box->end_lo, box->end_hi, b->start_lo, b->start_hi, ALLEN_PRECEDES,
                      ALLEN_ANY & ~ALLEN_LEFT, ALLEN_MEETS) &
           allowed_by(box->start_lo, box->start_hi, b->end_lo, b->end_hi, ALLEN_ANY & ~ALLEN_RIGHT,
                      ALLEN_PRECEDED_BY, ALLEN_MET_BY);
}

SQL_FUNCTION(intervalts_gist_consistent)
{
    const GISTENTRY *entry = (GISTENTRY *)PG_GETARG_POINTER(0);
    int strategy = PG_GETARG_UINT16(2);
    const Span *key = ENTRY_SPAN(*entry);
    *(bool *)PG_GETARG_POINTER(4) = false;

    if (strategy == STRATEGY_SAME) {
        const Span *other = PG_GETARG_SPAN(1);
        Span box = *key;
        box_include(&box, other);
        PG_RETURN_BOOL(memcmp(key, GIST_LEAF(entry) ? other : &box, sizeof(Span)) == 0);
    }
    RelationTest test =
        strategy == STRATEGY_TEST
            ? relation_test_from_datum(PG_GETARG_DATUM(1))
            : (RelationTest){*PG_GETARG_SPAN(1), strategy_relations(strategy), true};
    if (key->end_hi < test.other.start_lo || key->start_lo > test.other.end_hi)
        PG_RETURN_BOOL(test.relations &
                       (key->end_hi < test.other.start_lo ? ALLEN_PRECEDES : ALLEN_PRECEDED_BY));
    PG_RETURN_BOOL(GIST_LEAF(entry) ? relation_test_passes(&test, key)
                                    : (box_relations(key, &test.other) & test.relations) != 0);
}

SQL_FUNCTION(intervalts_gist_union)
{
    const GistEntryVector *entries = (GistEntryVector *)PG_GETARG_POINTER(0);
    Span box = *ENTRY_SPAN(entries->vector[0]);
    for (int i = 1; i < entries->n; i++)
        box_include(&box, ENTRY_SPAN(entries->vector[i]));
    *(int *)PG_GETARG_POINTER(1) = sizeof(Span);
    PG_RETURN_SPAN(box);
}

static double width(Moment lo, Moment hi)
{
    if (lo == hi)
        return 0;
    return moment_is_finite(lo) && moment_is_finite(hi) ? (double)hi - (double)lo : INFINITE_WIDTH;
}

/* How far the box's sides must move. */
SQL_FUNCTION(intervalts_gist_penalty)
{
    const Span *box = ENTRY_SPAN(*(GISTENTRY *)PG_GETARG_POINTER(0));
    float *penalty = (float *)PG_GETARG_POINTER(2);
    Span grown = *box;
    box_include(&grown, ENTRY_SPAN(*(GISTENTRY *)PG_GETARG_POINTER(1)));
    *penalty = (float)(width(grown.start_lo, box->start_lo) + width(box->start_hi, grown.start_hi) +
                       width(grown.end_lo, box->end_lo) + width(box->end_hi, grown.end_hi));
    /* Of the boxes that hold it already, prefer the small. This stays below one microsecond. */
    if (*penalty == 0)
        *penalty = (float)((width(box->start_lo, box->start_hi) + width(box->end_lo, box->end_hi)) /
                           (4 * INFINITE_WIDTH));
    PG_RETURN_POINTER(penalty);
}

typedef struct SplitItem {
    Moment position;
    OffsetNumber offset;
} SplitItem;

static int compare_items(const void *a, const void *b)
{
    return compare64(((const SplitItem *)a)->position, ((const SplitItem *)b)->position);
}

static Datum take_side(const GistEntryVector *entries, const SplitItem *items, int count,
                       OffsetNumber **offsets)
{
    Span box = *ENTRY_SPAN(entries->vector[items[0].offset]);
    *offsets = palloc(sizeof(OffsetNumber) * entries->n);
    for (int i = 0; i < count; i++) {
        (*offsets)[i] = items[i].offset;
        box_include(&box, ENTRY_SPAN(entries->vector[items[i].offset]));
    }
    return span_datum(box);
}

/* Cuts across the longer side: in the middle, or where the infinite bounds begin. */
SQL_FUNCTION(intervalts_gist_picksplit)
{
    const GistEntryVector *entries = (GistEntryVector *)PG_GETARG_POINTER(0);
    GIST_SPLITVEC *split = (GIST_SPLITVEC *)PG_GETARG_POINTER(1);
    int count = entries->n - FirstOffsetNumber;
    SplitItem *items = palloc(sizeof(SplitItem) * count);

    Span spread = {MOMENT_FUTURE, MOMENT_PAST, MOMENT_FUTURE, MOMENT_PAST};
    for (int i = 0; i < count; i++) {
        const Span *key = ENTRY_SPAN(entries->vector[FirstOffsetNumber + i]);
        box_include(&spread, &(Span){key->start_lo, key->start_lo, key->end_hi, key->end_hi});
    }
    bool by_start = width(spread.start_lo, spread.start_hi) >= width(spread.end_lo, spread.end_hi);
    for (int i = 0; i < count; i++) {
        const Span *key = ENTRY_SPAN(entries->vector[FirstOffsetNumber + i]);
        items[i] = (SplitItem){by_start ? key->start_lo : key->end_hi, FirstOffsetNumber + i};
    }
    qsort(items, count, sizeof(SplitItem), compare_items);

    split->spl_nleft = count / 2;
    for (int i = Max(1, (int)(count * MIN_SPLIT_SHARE)); i < count * (1 - MIN_SPLIT_SHARE); i++)
        if (moment_is_finite(items[i].position) != moment_is_finite(items[i - 1].position))
            split->spl_nleft = i;
    split->spl_nright = count - split->spl_nleft;
    split->spl_ldatum = take_side(entries, items, split->spl_nleft, &split->spl_left);
    split->spl_rdatum =
        take_side(entries, items + split->spl_nleft, split->spl_nright, &split->spl_right);
    PG_RETURN_POINTER(split);
}

SQL_FUNCTION(intervalts_gist_same)
{
    bool *same = (bool *)PG_GETARG_POINTER(2);
    *same = memcmp(PG_GETARG_SPAN(0), PG_GETARG_SPAN(1), sizeof(Span)) == 0;
    PG_RETURN_POINTER(same);
}

/* Z-order: the coordinate that differs in the higher bit decides. Long periods thus sort apart. */
static int compare_z_order(Datum left, Datum right, SortSupport support)
{
    const Span *a = DatumGetSpan(left);
    const Span *b = DatumGetSpan(right);
    uint64 starts = (uint64)a->start_lo ^ (uint64)b->start_lo;
    uint64 ends = (uint64)a->end_hi ^ (uint64)b->end_hi;
    return ends < starts && ends < (ends ^ starts) ? compare64(a->start_lo, b->start_lo)
                                                   : compare64(a->end_hi, b->end_hi);
}

SQL_FUNCTION(intervalts_gist_sortsupport)
{
    ((SortSupport)PG_GETARG_POINTER(0))->comparator = compare_z_order;
    PG_RETURN_VOID();
}
