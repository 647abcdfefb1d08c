/* Turns the tuples of one source into rows of its processes, for a scan and for a trigger alike. */
#pragma once

#include "pg/scan/binding.h"
#include "pg/scan/fast_expr.h"
#include "pg/scan/local_time.h"
#include "pg/scan/memo.h"

#include "catalog/pg_type.h"

#include "core/base/suggest.h"

typedef struct ProcessProbes {
    FastExpr probes[ROLE_COUNT];
    Memo *keys;         /* This is set if the key is computed from one column. */
    bool stamp_is_span; /* rather than timestamptz */
    bool finish_is_span;
    bool stamp_is_local; /* its probe gives a timestamp without a zone */
    bool finish_is_local;
    Suggestion near_name; /* for predrel.match: the closest name that the query gave instead */
} ProcessProbes;

typedef struct Extractor {
    const Binding *binding;
    SlotSet processes;
    SlotSet unfiltered;
    ProcessProbes *of; /* by process */
    ExprContext *context;
    SteadyTimes *steady_times;
    SlotSet stampers; /* one process for each stamp that can be read from any tuple */
    int column_count; /* to extract from each tuple */

    /* If one column decides all filters, their answers are remembered. */
    Memo *routes;
    bool has_one_route; /* a query gives the same name in every row */
} Extractor;

typedef struct Extracted {
    Row row; /* without its id; its value is a Datum */
    Datum key;
    Datum id;
    bool has_id;
    OddStamp oddity;
    Timestamp odd_time; /* as the source has it */
    bool lacks_value;   /* it is ignored, rather than skipped */
} Extracted;

/*
 * The variables of `expressions`, which go by process, are the columns of the tuples to come. The
 * routes and keys of up to `remembered` values of a column are computed only once.
 */
Extractor *extractor_new(const Binding *binding, SlotSet processes, Expressions *expressions,
                         int remembered);
/* For predrel.match: whether rows with this name are the process's. */
bool process_answers_to(const Process *process, const char *name);
SlotSet extractor_route_slowly(Extractor *extractor);
Answer extractor_remembered_key(const Extractor *extractor, const ProcessProbes *of);
/* The general case of a row's time. `finish` is NULL for a row that has not ended. */
void extractor_set_period(const Binding *binding, int process, Extracted *result,
                          const Span *finish);

/* Frees the values of the tuple before. */
static inline void extractor_begin_tuple(const Extractor *extractor, TupleTableSlot *slot)
{
    if (unlikely(!extractor->context->ecxt_per_tuple_memory->isReset))
        ResetExprContext(extractor->context);
    extractor->context->ecxt_scantuple = slot;
    slot_getsomeattrs(slot, extractor->column_count);
}

/* Begins a tuple. Returns the processes that take it. */
static pg_attribute_always_inline SlotSet extractor_route(Extractor *extractor,
                                                          TupleTableSlot *slot)
{
    extractor_begin_tuple(extractor, slot);
    Memo *routes = extractor->routes;
    const Answer *route = routes && !slot->tts_isnull[routes->column]
                              ? memo_peek(routes, slot->tts_values[routes->column])
                              : NULL;
    return route && route->is_known                        ? route->value
           : extractor->unfiltered == extractor->processes ? extractor->processes
                                                           : extractor_route_slowly(extractor);
}

static inline Span time_as_span(Datum value, bool is_span)
{
    return is_span ? *(const Span *)DatumGetPointer(value)
                   : span_exact((Moment)value, (Moment)value);
}

static inline Datum extractor_from_local(const Extractor *extractor, Datum local, Extracted *result)
{
    OddStamp oddity = STAMP_IS_USUAL;
    const Moment moment =
        local_time_convert(extractor->steady_times, DatumGetTimestamp(local), &oddity);
    if (unlikely(oddity) && result->oddity != STAMP_IS_SKIPPED) {
        result->oddity = oddity;
        result->odd_time = DatumGetTimestamp(local);
    }
    return TimestampTzGetDatum(moment);
}

/* Sets the row's span to its stamp. False if that is NULL. */
static pg_attribute_always_inline bool extractor_stamp(const Extractor *extractor,
                                                       const TupleTableSlot *slot, int process,
                                                       Extracted *result)
{
    const ProcessProbes *of = &extractor->of[process];
    bool is_null;
    Datum stamp = fast_expr_run(&of->probes[ROLE_STAMP], slot, extractor->context, &is_null);
    if (unlikely(is_null))
        return false;
    if (of->stamp_is_local)
        stamp = extractor_from_local(extractor, stamp, result);
    result->row.span = time_as_span(stamp, of->stamp_is_span);
    return true;
}

/* False if the row is skipped for a NULL. `result` is zeroed. */
static pg_attribute_always_inline bool extractor_extract(const Extractor *extractor,
                                                         const TupleTableSlot *slot, int process,
                                                         Extracted *result)
{
    const ProcessProbes *of = &extractor->of[process];
    const FastExpr *probes = of->probes;
    ExprContext *context = extractor->context;
    bool is_null;

    if (!extractor_stamp(extractor, slot, process, result))
        return false;
    result->row.flags = 0;
    result->has_id = false;
    if (unlikely(of->keys)) {
        const Answer key = extractor_remembered_key(extractor, of);
        result->key = key.value;
        if (key.is_null)
            return false;
    } else if (probes[ROLE_KEY].kind != PROBE_NONE) {
        result->key = fast_expr_run(&probes[ROLE_KEY], slot, context, &is_null);
        if (unlikely(is_null))
            return false;
    }
    if (probes[ROLE_ID].kind != PROBE_NONE) {
        result->id = fast_expr_run(&probes[ROLE_ID], slot, context, &is_null);
        result->has_id = !is_null;
    }

    if (probes[ROLE_VALUE].kind != PROBE_NONE) {
        result->row.value = (int64)fast_expr_run(&probes[ROLE_VALUE], slot, context, &is_null);
        result->lacks_value = is_null;
        if (unlikely(is_null))
            return false;
    }
    if (fast_expr_finds_nan(&probes[ROLE_IS_NAN], slot, context))
        result->row.flags = ROW_UNKNOWN | ROW_RELEASES;
    else if (probes[ROLE_HOLDS].kind != PROBE_NONE) {
        result->row.flags =
            DatumGetBool(fast_expr_run(&probes[ROLE_HOLDS], slot, context, &is_null)) ? ROW_HOLDS
                                                                                      : 0;
        if (unlikely(is_null))
            return false;
        if (probes[ROLE_RELEASES].kind != PROBE_NONE &&
            DatumGetBool(fast_expr_run(&probes[ROLE_RELEASES], slot, context, &is_null)) &&
            !is_null)
            result->row.flags |= ROW_RELEASES;
    } else if (probes[ROLE_FINISH].kind != PROBE_NONE) {
        Datum finish = fast_expr_run(&probes[ROLE_FINISH], slot, context, &is_null);
        if (of->finish_is_local && !is_null)
            finish = extractor_from_local(extractor, finish, result);
        if (likely(!is_null && !of->stamp_is_span && !of->finish_is_span &&
                   result->row.span.start_lo <= (Moment)finish))
            result->row.span.end_lo = result->row.span.end_hi = (Moment)finish;
        else {
            /* A copy, so that `result` can stay in registers on the fast path. */
            Extracted copy = *result;
            Span end = is_null ? copy.row.span : time_as_span(finish, of->finish_is_span);
            extractor_set_period(extractor->binding, process, &copy, is_null ? NULL : &end);
            result->row.span = copy.row.span;
        }
    }
    return true;
}
