#include "pg/catalog/definition.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "core/base/suggest.h"
#include "core/base/typed_text.h"

JsonbValue *fields_value(const Fields *fields, const char *name)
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
    JsonbValue *value = fields_value(fields, name);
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
    JsonbValue *value = fields_value(fields, name);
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
    return strstr(name, "_lag") || strstr(name, "shift_") ? duration
                                                          : duration_not_negative(duration, what);
}

bool fields_flag(const Fields *fields, const char *name, bool otherwise)
{
    const JsonbValue *value = fields_value(fields, name);
    if (!value || value->type == jbvBool)
        return value ? value->val.boolean : otherwise;
    return DatumGetBool(parse_field(boolin, fields_text(fields, name),
                                    psprintf("%s of %s", name, fields->subject)));
}

int64 fields_integer(const Fields *fields, const char *name, int64 otherwise)
{
    const char *text = fields_text(fields, name);
    return text ? DatumGetInt64(
                      parse_field(int8in, text, psprintf("%s of %s", name, fields->subject)))
                : otherwise;
}

JsonbIterator *json_iterate_object(const JsonbValue *value)
{
    JsonbValue opening;
    if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
        return NULL;
    JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
    JsonbIteratorNext(&iterator, &opening, true);
    return iterator;
}

bool json_next_member(JsonbIterator **iterator, char **name, JsonbValue *value)
{
    if (JsonbIteratorNext(iterator, value, true) != WJB_KEY)
        return false;
    *name = json_scalar_text(value);
    JsonbIteratorNext(iterator, value, true);
    return true;
}

JsonbContainer *fields_list_item(const Fields *fields, const char *list, int index)
{
    JsonbContainer *array = fields_container(fields, list);
    JsonbValue *item =
        array && JsonContainerIsArray(array) ? getIthJsonbValueFromContainer(array, index) : NULL;
    return item && item->type == jbvBinary ? item->val.binary.data : NULL;
}

void fields_check_names(const Fields *fields, const char *noun, const List *known)
{
    JsonbValue value = {jbvBinary, .val.binary.data = fields->object};
    char *name;
    for (JsonbIterator *iterator = json_iterate_object(&value);
         json_next_member(&iterator, &name, &value);) {
        Suggestion suggestion = {.wanted = name};
        const char *all = NULL;
        const ListCell *cell;
        if (list_member(known, makeString(name)))
            continue;
        foreach (cell, known) {
            const char *each = strVal(lfirst(cell));
            suggestion_offer(&suggestion, each);
            all = all ? psprintf("%s, %s", all, each) : each;
        }
        RAISE(FAULT_INVALID, psprintf("unknown %s \"%s\" for %s", noun, name, fields->subject),
              .hint = suggestion_hint(&suggestion,
                                      psprintf("The %ss are %s.", noun, all ? all : "none")));
    }
}
