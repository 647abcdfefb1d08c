#include "pg/catalog/options.h"

#include "utils/builtins.h"

#include "pg/catalog/process_columns.h"

JsonbIterator *iterate_options(const JsonbValue *value)
{
    JsonbIterator *iterator = json_iterate_object(value);
    if (!iterator)
        RAISE(
            FAULT_INVALID,
            psprintf("options must be an object for each process, not %s", json_scalar_text(value)),
            .hint = "Write them like {\"hot\": {\"merge_gap\": \"10 s\"}}.");
    return iterator;
}

static Datum object_of(const char *name, JsonbValue value)
{
    JsonbParseState *state = NULL;
    JsonbValue key = json_text(name);
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    pushJsonbValue(&state, WJB_KEY, &key);
    pushJsonbValue(&state, WJB_VALUE, &value);
    return PointerGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

/* Returns the columns of one process. */
static Datum overruled(Jsonb *row, const char *name, JsonbValue *options)
{
    const Fields stored = {&row->root, psprintf("process \"%s\"", name)};
    const bool is_formula =
        options->type == jbvString || options->type == jbvNumeric || options->type == jbvBool;
    if (!is_formula) {
        iterate_options(options);
        fields_check_names(&(Fields){options->val.binary.data, stored.subject}, "option",
                           lappend(process_column_names(), makeString("releases")));
    }
    const Datum given = is_formula ? object_of("formula", json_text(json_scalar_text(options)))
                                   : PointerGetDatum(JsonbValueToJsonb(options));
    const bool replaces_attribute =
        fields_value(&(Fields){&DatumGetJsonbP(given)->root}, "formula") &&
        !fields_value(&stored, "formula") && !fields_value(&stored, "stamp");
    return DirectFunctionCall2(
        jsonb_concat,
        replaces_attribute ? object_of("name", json_text(name)) : PointerGetDatum(row), given);
}

Jsonb *definition_with_options(Jsonb *definition, Jsonb *options)
{
    const Fields spec = {&definition->root, "the spec"};
    Pattern *names = pattern_new();
    JsonbContainer *row;
    JsonbValue value;
    char *name;
    for (int i = 0; (row = fields_list_item(&spec, "processes", i)); i++)
        pattern_add_process(names, fields_required_text(&(Fields){row, "a process"}, "name"));
    JsonbToJsonbValue(options, &value);
    for (JsonbIterator *each = iterate_options(&value); json_next_member(&each, &name, &value);) {
        const int process = pattern_find_process(names, name, false, -1);
        Datum path[] = {CStringGetTextDatum("processes"),
                        CStringGetTextDatum(psprintf("%d", process))};
        bool is_null;
        const Datum stored = jsonb_get_element(definition, path, lengthof(path), &is_null, false);
        const Datum columns =
            overruled(DatumGetJsonbP(stored), names->processes.items[process].name, &value);
        JsonbToJsonbValue(DatumGetJsonbP(columns), &value);
        definition = DatumGetJsonbP(jsonb_set_element(definition, path, lengthof(path), &value));
    }
    return definition;
}
