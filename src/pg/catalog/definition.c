#include "pg/catalog/definition.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "core/base/suggest.h"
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
    return strstr(name, "_lag") || strstr(name, "shift_") ? duration
                                                          : duration_not_negative(duration, what);
}

bool fields_flag(const Fields *fields, const char *name, bool otherwise)
{
    const char *text = fields_text(fields, name);
    return text ? DatumGetBool(
                      parse_field(boolin, text, psprintf("%s of %s", name, fields->subject)))
                : otherwise;
}

static void read_shaping(const Fields *fields, Shaping *shaping)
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
    shaping->shift_start = fields_duration(fields, "shift_start", 0);
    shaping->shift_end = fields_duration(fields, "shift_end", 0);
    shaping->cooldown = fields_duration(fields, "cooldown", 0);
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

void fields_check_names(const Fields *fields, const char *noun, const char *const *known, int count)
{
    JsonbValue value = {jbvBinary, .val.binary.data = fields->object};
    char *name;
    for (JsonbIterator *iterator = json_iterate_object(&value);
         json_next_member(&iterator, &name, &value);) {
        Suggestion suggestion = {.wanted = name};
        const char *all = NULL;
        int place = 0;
        while (place < count && strcmp(name, known[place]) != 0)
            place++;
        for (int i = 0; i < count && place == count; i++) {
            suggestion_offer(&suggestion, known[i]);
            all = all ? psprintf("%s, %s", all, known[i]) : known[i];
        }
        if (place == count)
            RAISE(FAULT_INVALID, psprintf("unknown %s \"%s\" for %s", noun, name, fields->subject),
                  .hint = suggestion_hint(&suggestion,
                                          psprintf("The %ss are %s.", noun, all ? all : "none")));
    }
}

static void read_measures(const Fields *fields, Origin *origin)
{
    static const char *const reserved[] = {"start", "finish", "id", "value"};
    static const char hint[] = "Write them like {\"peak\": \"max(temp)\"}.";
    const JsonbValue *measures = find_field(fields, "measures");
    JsonbIterator *iterator = measures ? json_iterate_object(measures) : NULL;
    JsonbValue text;
    char *name;
    if (measures && !iterator)
        RAISE(FAULT_INVALID,
              psprintf("measures of %s must be an object, not %s", fields->subject,
                       json_scalar_text(measures)),
              .hint = hint);
    while (iterator && json_next_member(&iterator, &name, &text)) {
        if (text.type == jbvNull)
            continue;
        if (text.type != jbvString)
            RAISE(FAULT_INVALID,
                  psprintf("measure \"%s\" of %s must be text, not %s", name, fields->subject,
                           json_scalar_text(&text)),
                  .hint = hint);
        for (size_t i = 0; i < lengthof(reserved); i++)
            if (pg_strcasecmp(name, reserved[i]) == 0)
                RAISE(FAULT_INVALID,
                      psprintf("a measure of %s cannot be named \"%s\"", fields->subject, name),
                      .hint =
                          "A slot has start, finish, id and value already. Choose another name.");
        if (origin->measures.count == MAX_MEASURES)
            RAISE(FAULT_LIMIT,
                  psprintf("%s has more than %d measures", fields->subject, MAX_MEASURES),
                  .hint = "Compute some of them from the others, in the query.");
        PUSH(origin->measures) = (Measure){name, json_scalar_text(&text)};
    }
}

void fields_read_process(const Fields *fields, Spec *spec, int index)
{
    Process *process = spec_process(spec, index);
    Origin *origin = &spec->origins[index];
    read_shaping(fields, &process->shaping);
    read_measures(fields, origin);
    process->absent = fields_flag(fields, "absent", false);
    process->optional = fields_flag(fields, "optional", false);
    origin->formula = fields_text(fields, "formula");
    origin->split_by = fields_text(fields, "split_by");
    origin->keep_if = fields_text(fields, "keep_if");
}

void process_take_origin(Spec *spec, int index)
{
    Process *process = spec_process(spec, index);
    const Origin *origin = &spec->origins[index];
    process->keyed = origin->expressions[ROLE_KEY] != NULL;
    process->has_finish = origin->expressions[ROLE_FINISH] != NULL;
    process->has_formula = origin->formula != NULL;
    process->is_signal = origin->expressions[ROLE_VALUE] != NULL;
    process->shaping.readings = origin->expressions[ROLE_HOLDS] != NULL;
    process->shaping.has_releases = origin->expressions[ROLE_RELEASES] != NULL;
    spec->computed |= origin->formula ? SLOT_BIT(index) : 0;
}
