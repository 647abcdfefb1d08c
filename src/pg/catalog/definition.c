#include "pg/catalog/definition.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "core/base/typed_text.h"

static JsonbValue *find_field(const Fields *fields, const char *name)
{
    JsonbValue *value =
        JsonContainerIsObject(fields->object)
            ? getKeyJsonValueFromContainer(fields->object, name, (int)strlen(name), NULL)
            : NULL;
    return value && value->type != jbvNull ? value : NULL;
}

char *json_scalar_text(const JsonbValue *value)
{
    if (value->type == jbvString)
        return pnstrdup(value->val.string.val, value->val.string.len);
    Jsonb *json = JsonbValueToJsonb(unconstify(JsonbValue *, value));
    return JsonbToCString(NULL, &json->root, VARSIZE(json));
}

const char *fields_text(const Fields *fields, const char *name)
{
    JsonbValue *value = find_field(fields, name);
    if (value && value->type == jbvBinary)
        RAISE(FAULT_INVALID,
              psprintf("%s of %s must be one value, not %s", name, fields->subject,
                       json_scalar_text(value)),
              .hint = "Write a duration as text, as in \"5 min\".");
    return value ? json_scalar_text(value) : NULL;
}

const char *fields_required_text(const Fields *fields, const char *name)
{
    const char *text = fields_text(fields, name);
    if (!text)
        RAISE(FAULT_INVALID, psprintf("%s has no %s", fields->subject, name),
              .hint = psprintf("Give it a value for %s.", name));
    return text;
}

JsonbContainer *fields_container(const Fields *fields, const char *name)
{
    JsonbValue *value = find_field(fields, name);
    return value && value->type == jbvBinary ? value->val.binary.data : NULL;
}

static void name_field(void *what)
{
    errcontext("%s", (const char *)what);
}

/* Calls an input function so that its errors name the field. */
static Datum parse_field(PGFunction input, const char *text, char *what)
{
    ErrorContextCallback callback = {error_context_stack, name_field, what};
    error_context_stack = &callback;
    Datum value = DirectFunctionCall3(input, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
                                      Int32GetDatum(-1));
    error_context_stack = callback.previous;
    return value;
}

Duration fields_duration(const Fields *fields, const char *name, Duration otherwise)
{
    const char *text = fields_text(fields, name);
    if (!text)
        return otherwise;
    char *what = psprintf("%s of %s", name, fields->subject);
    duration_check_text(text, what);
    Duration duration = duration_from_interval(
        DatumGetIntervalP(parse_field(interval_in, typed_with_plain_blanks(text), what)), what);
    return strstr(name, "_lag") ? duration : duration_not_negative(duration, what);
}

bool fields_flag(const Fields *fields, const char *name, bool otherwise)
{
    const char *text = fields_text(fields, name);
    return text ? DatumGetBool(
                      parse_field(boolin, text, psprintf("%s of %s", name, fields->subject)))
                : otherwise;
}

void fields_read_shaping(const Fields *fields, Shaping *shaping)
{
    const char *min_count = fields_text(fields, "min_count");
    if (min_count)
        shaping->min_count = DatumGetInt64(
            parse_field(int8in, min_count, psprintf("min_count of %s", fields->subject)));
    shaping->max_silence = fields_duration(fields, "max_silence", shaping->max_silence);
    shaping->merge_gap = fields_duration(fields, "merge_gap", shaping->merge_gap);
    shaping->min_duration = fields_duration(fields, "min_duration", shaping->min_duration);
    shaping->max_duration = fields_duration(fields, "max_duration", shaping->max_duration);
    shaping->clock_error = fields_duration(fields, "clock_error", shaping->clock_error);
    shaping->sampled = fields_flag(fields, "sampled", shaping->sampled);
}
