/* PostgreSQL's sort, specialised for each width of packed rows. */
#include "pg/rows/run.h"

typedef struct {
    int64 words[2];
} Words2;
typedef struct {
    int64 words[3];
} Words3;

#define ST_SORT sort_pairs
#define ST_ELEMENT_TYPE Words2
#define ST_COMPARE(a, b) compare64((a)->words[0], (b)->words[0])
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_triples
#define ST_ELEMENT_TYPE Words3
#define ST_COMPARE(a, b) compare64((a)->words[0], (b)->words[0])
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static int compare_rows(const void *a, const void *b, void *format)
{
    return row_compare(a, b, ((const RowFormat *)format)->is_wide);
}

static bool is_sorted(const int64 *row, const int64 *last, const RowFormat *format)
{
    const ptrdiff_t width = format->width;
    while (row < last &&
           (likely(row[0] < row[width]) || row_compare(row, row + width, format->is_wide) <= 0))
        row += width;
    return row >= last;
}

/* A compressed chunk of TimescaleDB has its newest row first. */
static void reverse_descending_runs(int64 *first, const int64 *last, ptrdiff_t width)
{
    for (int64 *end = first; first < last; first = end += width) {
        while (end < last && end[0] > end[width])
            end += width;
        for (int64 *low = first, *high = end; low < high; low += width, high -= width) {
            for (int i = 0; i < width; i++) {
                const int64 word = low[i];
                low[i] = high[i];
                high[i] = word;
            }
        }
    }
}

void rows_sort(int64 *words, int64 count, const RowFormat *format)
{
    const int64 *last = words + (count - 1) * format->width;
    if (is_sorted(words, last, format))
        return;
    reverse_descending_runs(words, last, format->width);
    if (is_sorted(words, last, format))
        return;
    if (format->width > 3)
        host_sort(words, count, sizeof(int64) * format->width, compare_rows,
                  unconstify(RowFormat *, format));
    else if (format->width == 3)
        sort_triples((Words3 *)words, count);
    else
        sort_pairs((Words2 *)words, count);
}
