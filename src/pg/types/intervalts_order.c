/* B-tree and hash support. These compare the stored bounds, not the true times. */
#include "pg/types/datums.h"

#include "common/hashfn.h"
#include "utils/sortsupport.h"

#define ORDER_OF_ARGUMENTS span_compare(PG_GETARG_SPAN(0), PG_GETARG_SPAN(1))

SQL_EXPRESSION(intervalts_eq, Bool, ORDER_OF_ARGUMENTS == 0)
SQL_EXPRESSION(intervalts_ne, Bool, ORDER_OF_ARGUMENTS != 0)
SQL_EXPRESSION(intervalts_lt, Bool, ORDER_OF_ARGUMENTS < 0)
SQL_EXPRESSION(intervalts_le, Bool, ORDER_OF_ARGUMENTS <= 0)
SQL_EXPRESSION(intervalts_gt, Bool, ORDER_OF_ARGUMENTS > 0)
SQL_EXPRESSION(intervalts_ge, Bool, ORDER_OF_ARGUMENTS >= 0)
SQL_EXPRESSION(intervalts_cmp, Int32, ORDER_OF_ARGUMENTS)

static int compare_fully(Datum a, Datum b, SortSupport support)
{
    return span_compare(DatumGetSpan(a), DatumGetSpan(b));
}

static Datum abbreviate(Datum value, SortSupport support)
{
    return Int64GetDatum(DatumGetSpan(value)->start_hi);
}

static bool never_abort(int count, SortSupport support)
{
    return false;
}

SQL_FUNCTION(intervalts_sortsupport)
{
    SortSupport support = (SortSupport)PG_GETARG_POINTER(0);
    support->comparator = support->abbreviate ? ssup_datum_signed_cmp : compare_fully;
    support->abbrev_converter = support->abbreviate ? abbreviate : NULL;
    support->abbrev_abort = never_abort;
    support->abbrev_full_comparator = compare_fully;
    PG_RETURN_VOID();
}

#define BYTES_OF_ARGUMENT (const unsigned char *)PG_GETARG_SPAN(0), sizeof(Span)
SQL_EXPRESSION(intervalts_hash, UInt32, hash_bytes(BYTES_OF_ARGUMENT))
SQL_EXPRESSION(intervalts_hash_extended, UInt64,
               hash_bytes_extended(BYTES_OF_ARGUMENT, PG_GETARG_INT64(1)))
