/* The parts of predrel.define that SQL cannot do. */
#include "pg/catalog/process_columns.h"

#include "access/relation.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/base/suggest.h"
#include "pg/catalog/formula_text.h"
#include "pg/common/result.h"
#include "pg/types/datums.h"

/* The columns would refuse most bad values too, but without saying where they are. */
static void check_values(const Fields *fields)
{
    fields_duration(fields, "within", 0);
    fields_duration(fields, "tolerance", 0);
    for (BoundKind kind = 0; kind < BOUND_COUNT; kind++) {
        fields_duration(fields, psprintf("min_%s", bound_names[kind]), 0);
        fields_duration(fields, psprintf("max_%s", bound_names[kind]), 0);
    }
    process_columns_read(fields, &(Process){0}, &(Origin){0});
}

SQL_FUNCTION(predrel_check_fields)
{
    const char *subject = PG_GETARG_STRING(2);
    List *known = NIL;
    JsonbValue value;
    Datum name;
    bool is_null;
    for (ArrayIterator each = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
         array_iterate(each, &name, &is_null);)
        if (!is_null)
            known = lappend(known, makeString(TextDatumGetCString(name)));
    JsonbToJsonbValue(PG_GETARG_JSONB_P(0), &value);
    if (!json_iterate_object(&value))
        RAISE(FAULT_INVALID,
              psprintf("%s must be an object, not %s", subject, json_scalar_text(&value)),
              .hint = "Write it in braces, with a name for each field.");
    Fields fields = {value.val.binary.data, subject};
    fields_check_names(&fields, "field", known);
    check_values(&fields);
    PG_RETURN_VOID();
}

/* The search for the names that a definition uses, but gives no process. */
typedef struct Naming {
    FunctionCallInfo call;
    Pattern *pattern;  /* it gains a process for each such name */
    TupleDesc columns; /* of a wide source; NULL for a long one */
    TupleDesc assets;  /* This is NULL without them. */
} Naming;

/* Returns NULL if no column has the name. It offers those that there are to the suggestion. */
static const char *find_column(TupleDesc table, const Event *mention, Suggestion *suggestion)
{
    Pattern *columns = pattern_new();
    for (int i = 0; table && i < table->natts; i++) {
        const FormData_pg_attribute *column = TupleDescAttr(table, i);
        PUSH(columns->processes) =
            (Process){.name = column->attisdropped ? "" : NameStr(column->attname)};
        suggestion_offer(suggestion, LAST(columns->processes).name);
    }
    const int found = pattern_match_process(columns, mention->name, mention->quoted, -1);
    return found < 0 ? NULL : columns->processes.items[found].name;
}

/* If no column is even close, the analysis of the spec reports the name. */
static void suggest_column(const Naming *naming, const Event *mention, const char *text,
                           Suggestion *suggestion)
{
    const char *column = suggestion->best;
    FOR_EACH (process, naming->pattern->processes)
        suggestion_offer(suggestion, process->name);
    if (column && suggestion->best == column)
        RAISE(FAULT_UNKNOWN, psprintf("unknown process or column \"%s\"", mention->name),
              .hint = suggestion_hint(suggestion, NULL), .source = text, .offset = mention->offset);
}

/* `text` is the one that the mention stands in, or NULL. */
static void take_name(const Naming *naming, const Event *mention, const char *text)
{
    Suggestion suggestion = {.wanted = mention->name};
    if (pattern_match_process(naming->pattern, mention->name, mention->quoted, -1) >= 0)
        return;
    const char *column = find_column(naming->columns, mention, &suggestion);
    const char *attribute = column ? NULL : find_column(naming->assets, mention, &suggestion);
    const char *name = column ? column : attribute ? attribute : mention->name;
    if (column || attribute || !naming->columns)
        RESULT_PUT(naming->call, nullable_text(pattern_add_process(naming->pattern, name)->name),
                   {BoolGetDatum(attribute != NULL)});
    else
        suggest_column(naming, mention, text, &suggestion);
}

static void take_names(const Naming *naming, const Fields *fields, const char *part,
                       const char *source, const Origin *with_measures)
{
    FormulaText text = {{psprintf("%s of %s", part, fields->subject), source}};
    ListCell *cell;
    if (!source)
        return;
    subject_enter(&text.subject);
    foreach (cell, formula_text_names(&text, with_measures, ALL_NAMES))
        take_name(naming,
                  event_named(formula_text_name(&text, lfirst(cell), 0),
                              formula_text_is_quoted(&text, lfirst(cell), 0),
                              exprLocation(lfirst(cell))),
                  source);
    subject_leave(&text.subject);
}

static void take_names_of_process(const Naming *naming, const Fields *fields)
{
    Origin origin = {0};
    process_columns_read(fields, &(Process){0}, &origin);
    take_names(naming, fields, "formula", origin.formula, NULL);
    take_names(naming, fields, "releases", origin.formula ? fields_text(fields, "releases") : NULL,
               NULL);
    take_names(naming, fields, "split_by", origin.split_by, NULL);
    take_names(naming, fields, "keep_if", origin.keep_if, &origin);
    FOR_EACH (measure, origin.measures)
        take_names(naming, fields, psprintf("measure \"%s\"", measure->name), measure->text, NULL);
}

/* Each of the definition's processes is an object by now. */
SQL_FUNCTION(predrel_implied_names)
{
    const Fields definition = {&PG_GETARG_JSONB_P(0)->root, "the definition"};
    Relation source = relation_open(PG_GETARG_OID(1), AccessShareLock);
    Relation assets =
        OidIsValid(PG_GETARG_OID(2)) ? relation_open(PG_GETARG_OID(2), AccessShareLock) : NULL;
    const Naming naming = {fcinfo, pattern_new(),
                           fields_text(&definition, "process") ? NULL : RelationGetDescr(source),
                           assets ? RelationGetDescr(assets) : NULL};
    const JsonbValue *processes = fields_value(&definition, "processes");
    JsonbContainer *relation;
    JsonbValue value;
    char *name;
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    for (JsonbIterator *each = processes ? json_iterate_object(processes) : NULL;
         each && json_next_member(&each, &name, &value);)
        pattern_add_process(naming.pattern, name);
    for (JsonbIterator *each = processes ? json_iterate_object(processes) : NULL;
         each && json_next_member(&each, &name, &value);)
        if (json_iterate_object(&value))
            take_names_of_process(
                &naming, &(Fields){value.val.binary.data, psprintf("process \"%s\"", name)});
    if (fields_text(&definition, "pattern"))
        pattern_parse(naming.pattern, fields_text(&definition, "pattern"));
    FOR_EACH (mention, naming.pattern->mentions)
        take_name(&naming, *mention, naming.pattern->text);
    for (int i = 0; (relation = fields_list_item(&definition, "relations", i)); i++) {
        const Fields sides = {relation, "a relation"};
        take_name(&naming, event_named(fields_required_text(&sides, "a"), false, -1), NULL);
        take_name(&naming, event_named(fields_required_text(&sides, "b"), false, -1), NULL);
    }
    relation_close(source, NoLock);
    if (assets)
        relation_close(assets, NoLock);
    return (Datum)0;
}
