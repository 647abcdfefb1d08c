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

void rows_sort(int64 *words, int64 count, const RowFormat *format)
{
    const ptrdiff_t width = format->width;
    const int64 *last = words + (count - 1) * width;
    const int64 *row = words;
    while (row < last &&
           (likely(row[0] < row[width]) || row_compare(row, row + width, format->is_wide) <= 0))
        row += width;
    if (row >= last)
        return;
    if (format->width > 3)
        host_sort(words, count, sizeof(int64) * format->width, compare_rows,
                  unconstify(RowFormat *, format));
    else if (format->width == 3)
        sort_triples((Words3 *)words, count);
    else
        sort_pairs((Words2 *)words, count);
}
