#include "pg/rows/slots_json.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "pg/catalog/definition.h"
#include "pg/types/datums.h"
#include "pg/types/numbers.h"

static JsonbValue json_numeric(Datum value)
{
    Numeric number = DatumGetNumericCopy(value);
    return numeric_is_nan(number) || numeric_is_inf(number)
               ? json_text(datum_print(NUMERICOID, value))
               : (JsonbValue){jbvNumeric, .val.numeric = number};
}

static JsonbValue json_by_server(Oid type, Datum value)
{
    const bool has_one_form = type == BOOLOID || type == INT4OID;
    const int level = has_one_form ? 0 : NewGUCNestLevel();
    FmgrInfo to_jsonb;
    JsonbValue json;
    fmgr_info(F_TO_JSONB, &to_jsonb);
    fmgr_info_set_expr((Node *)makeFuncExpr(F_TO_JSONB, JSONBOID,
                                            list_make1(makeNullConst(type, -1, InvalidOid)),
                                            InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
                       &to_jsonb);
    if (!has_one_form) {
        setting_override("intervalstyle", "postgres");
        if (type != INTERVALOID) {
            setting_override("timezone", "UTC");
            setting_override("datestyle", "ISO");
            setting_override("extra_float_digits", "1");
        }
    }
    JsonbToJsonbValue(DatumGetJsonbPCopy(FunctionCall1(&to_jsonb, value)), &json);
    if (!has_one_form)
        AtEOXact_GUC(true, level);
    return json;
}

static JsonbValue json_of(Oid type, NullableDatum datum)
{
    switch (datum.isnull ? InvalidOid : type) {
    case InvalidOid:
        return (JsonbValue){jbvNull};
    case FLOAT8OID:
        return json_numeric(numeric_of_double(DatumGetFloat8(datum.value)));
    case NUMERICOID:
        return json_numeric(datum.value);
    case INT8OID:
        return (JsonbValue){jbvNumeric,
                            .val.numeric = int64_to_numeric(DatumGetInt64(datum.value))};
    case TIMESTAMPTZOID:
        return json_text(JsonEncodeDateTime(NULL, datum.value, TIMESTAMPTZOID, &(int){0}));
    case TEXTOID:
        return json_text(TextDatumGetCString(datum.value));
    default:
        return json_by_server(type, datum.value);
    }
}

static void put_key(JsonbParseState **state, const char *name)
{
    JsonbValue key = json_text(name);
    pushJsonbValue(state, WJB_KEY, &key);
}

static void put_member(JsonbParseState **state, const char *name, JsonbValue value)
{
    put_key(state, name);
    pushJsonbValue(state, WJB_VALUE, &value);
}

static void put_interval(JsonbParseState **state, const Origin *origin,
                         const TimeInterval *interval, const Lane *lane, const IdCodec *id,
                         HostEvaluator *evaluator)
{
    const Span span = interval_value(interval);
    Scalar payload[1 + MAX_AGGREGATES];
    lane_read_payload(lane, interval, payload);
    put_member(state, "start", json_of(TIMESTAMPTZOID, readable_start(span.start_lo)));
    put_member(state, "finish", json_of(TIMESTAMPTZOID, readable_finish(span.end_hi)));
    if (origin->expressions[ROLE_ID])
        put_member(state, "id",
                   interval->id == NO_ID ? (JsonbValue){jbvNull}
                                         : json_text(id_print(id, interval->id)));
    if (origin->expressions[ROLE_VALUE])
        put_member(state, "value",
                   json_of(origin->value_type.oid,
                           (NullableDatum){evaluator_value(evaluator, origin->value_type,
                                                           payload[PAYLOAD_VALUE].word)}));
    FOR_EACH (measure, origin->measures)
        put_member(state, measure->name,
                   json_of(measure->type,
                           evaluator_run(evaluator, measure->formula, payload, span.start_lo)));
}

Jsonb *slots_json(const Spec *spec, const char *const *names, const Solution *solution,
                  const Lane *lanes, const IdStore *ids, HostEvaluator *evaluator)
{
    JsonbParseState *state = NULL;
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int slot = 0; slot < spec->pattern->slot_count; slot++) {
        int process = spec->pattern->process_of[slot];
        if (!solution->slots[slot]) {
            put_member(&state, names[slot], (JsonbValue){jbvNull});
            continue;
        }
        put_key(&state, names[slot]);
        pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
        put_interval(&state, &spec->origins[process], solution->slots[slot], &lanes[process],
                     &ids->codecs[process], evaluator);
        pushJsonbValue(&state, WJB_END_OBJECT, NULL);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

const char **slot_names(const Pattern *pattern)
{
    const char **names = NEW_ARRAY(const char *, pattern->slot_count);
    List *taken = NIL;
    for (int slot = 0; slot < pattern->slot_count; slot++) {
        char *name = pattern_slot_name(pattern, slot);
        while (list_member(taken, makeString(name)))
            name = psprintf("%s_", name);
        taken = lappend(taken, makeString(name));
        names[slot] = name;
    }
    return names;
}

static Datum return_nullable(FunctionCallInfo fcinfo, NullableDatum result)
{
    fcinfo->isnull = result.isnull;
    return result.value;
}

SQL_FUNCTION(predrel_readable_start)
{
    return return_nullable(fcinfo, readable_start(PG_GETARG_SPAN(0)->start_lo));
}

SQL_FUNCTION(predrel_readable_finish)
{
    return return_nullable(fcinfo, readable_finish(PG_GETARG_SPAN(0)->end_hi));
}
