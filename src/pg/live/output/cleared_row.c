#include "pg/live/output/cleared_row.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "pg/types/datums.h"

static void end_span(Span *span, Moment time)
{
    if (span->end_hi > time && !span_is_instant(span))
        span->end_lo = span->end_hi = max64(time, moment_next(span->start_hi));
}

static Datum end_spans(Datum stored, Moment time)
{
    ArrayType *spans = DatumGetArrayTypePCopy(stored);
    Datum element;
    bool is_null;
    for (ArrayIterator each = array_create_iterator(spans, 0, NULL);
         array_iterate(each, &element, &is_null);)
        if (!is_null)
            end_span((Span *)DatumGetPointer(element), time);
    return PointerGetDatum(spans);
}

static bool lacks_finish(const JsonbValue *slot)
{
    const JsonbValue *finish =
        slot->type == jbvBinary && JsonContainerIsObject(slot->val.binary.data)
            ? getKeyJsonValueFromContainer(slot->val.binary.data, "finish", (int)strlen("finish"),
                                           NULL)
            : NULL;
    return finish && finish->type == jbvNull;
}

static Datum end_slots(Datum slots, Moment time)
{
    char *printed = JsonEncodeDateTime(NULL, TimestampTzGetDatum(time), TIMESTAMPTZOID, &(int){0});
    Jsonb *finish =
        JsonbValueToJsonb(&(JsonbValue){jbvString, .val.string = {(int)strlen(printed), printed}});
    JsonbIterator *each = JsonbIteratorInit(&DatumGetJsonbP(slots)->root);
    Datum path[] = {0, CStringGetTextDatum("finish")};
    JsonbValue value;
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&each, &value, true)) != WJB_DONE;) {
        if (token == WJB_KEY)
            path[0] = PointerGetDatum(
                cstring_to_text_with_len(value.val.string.val, value.val.string.len));
        if (token == WJB_VALUE && lacks_finish(&value))
            slots =
                DirectFunctionCall4(jsonb_set, slots,
                                    PointerGetDatum(construct_array(path, lengthof(path), TEXTOID,
                                                                    -1, false, TYPALIGN_INT)),
                                    JsonbPGetDatum(finish), BoolGetDatum(false));
    }
    return slots;
}

void clear_row_at(TupleTableSlot *row, Moment time)
{
    Datum *values = row->tts_values;
    Span *span = NEW(Span);
    *span = *DatumGetSpan(values[SOLUTION_SPAN]);
    end_span(span, time);
    values[SOLUTION_SPAN] = PointerGetDatum(span);
    values[SOLUTION_FINISH] = TimestampTzGetDatum(span->end_hi);
    row->tts_isnull[SOLUTION_FINISH] = false;
    if (!row->tts_isnull[SOLUTION_SPANS])
        values[SOLUTION_SPANS] = end_spans(values[SOLUTION_SPANS], time);
    if (!row->tts_isnull[SOLUTION_SLOTS])
        values[SOLUTION_SLOTS] = end_slots(values[SOLUTION_SLOTS], span->end_hi);
}
