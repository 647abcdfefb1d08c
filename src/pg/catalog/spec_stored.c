/* Specs from the three tables. */
#include "pg/catalog/process_columns.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/syscache.h"

#include "core/base/suggest.h"
#include "core/base/typed_text.h"
#include "pg/catalog/analysis.h"
#include "pg/catalog/citus_layout.h"
#include "pg/catalog/options.h"
#include "pg/catalog/trust.h"
#include "pg/common/extension.h"
#include "pg/types/datums.h"

const char *const mode_names[] = {"all", "first", "each"};

DetectionMode mode_from_name(const char *name)
{
    Suggestion suggestion = {.wanted = name};
    for (DetectionMode mode = 0; mode < lengthof(mode_names); mode++) {
        if (pg_strcasecmp(typed_with_plain_blanks(name), mode_names[mode]) == 0)
            return mode;
        suggestion_offer(&suggestion, mode_names[mode]);
    }
    RAISE(FAULT_INVALID, psprintf("unknown mode \"%s\"", name),
          .hint = suggestion_hint(&suggestion, "The modes are all, first and each."));
}

static bool is_recreated(const char *name)
{
    SPI_connect();
    spi_check(SPI_execute_with_args("SELECT FROM pg_catalog.pg_class WHERE "
                                    "predrel._qualified_name(oid) OPERATOR(pg_catalog.=) $1",
                                    1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(name)}, NULL,
                                    true, 1));
    const bool exists = SPI_processed > 0;
    SPI_finish();
    return exists;
}

static Oid find_source(const Fields *fields, const Oid *given)
{
    const char *number = fields_text(fields, "source");
    const char *dropped = fields_text(fields, "dropped_source");
    Oid source = given ? *given : number ? atooid(number) : InvalidOid;
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source)))
        return source;
    const bool has_successor = dropped && is_recreated(dropped);
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            dropped ? errmsg("source %s of %s was dropped", dropped, fields->subject)
                    : errmsg("the source of %s no longer exists", fields->subject),
            has_successor
                ? errhint("Another table has that name now, as after alter_distributed_table or a "
                          "reload. To use it: UPDATE predrel.process SET source = "
                          "dropped_source::regclass WHERE source IS NULL AND dropped_source = %s",
                          quote_literal_cstr(dropped))
                : errhint("Set its source in predrel.process."));
}

static void check_formula_is_alone(const Fields *fields, const Origin *origin)
{
    const char *extra = fields_text(fields, "source") ? "source" : NULL;
    for (Role role = 0; role < WRITTEN_ROLES && !extra; role++)
        extra = role != ROLE_RELEASES && origin->expressions[role] ? role_names[role] : NULL;
    if (extra)
        RAISE(FAULT_INVALID, psprintf("%s has both formula and %s", fields->subject, extra),
              .hint = "A formula reads other processes, not rows. It has their key.");
}

static void check_attribute(const Fields *fields, const Process *process, const Origin *origin)
{
    const char *extra = origin->expressions[ROLE_FINISH]             ? "finish"
                        : origin->expressions[ROLE_ID]               ? "id"
                        : process->shaping.max_silence != UNBOUNDED  ? "max_silence"
                        : process->is_discrete || process->is_linear ? "interpolation"
                        : origin->measures.count > 0                 ? "measures"
                                                                     : origin->first_step;
    if (extra)
        RAISE(FAULT_INVALID, psprintf("%s has %s, but no stamp", fields->subject, extra),
              .hint = "Without a stamp it is an attribute, whose value is in force at all times. "
                      "Give it a stamp to make it a signal.");
}

static void add_process(Spec *spec, JsonbContainer *row, const Oid *sources)
{
    int index = spec_process_count(spec);
    Fields fields = {row, "a process"};
    Process *process = pattern_add_process(spec->pattern, fields_required_text(&fields, "name"));
    Origin *origin = &spec->origins[index];

    fields.subject = psprintf("process \"%s\"", process->name);
    process_columns_read(&fields, process, origin);
    if (!origin->formula) {
        origin->relation = find_source(&fields, sources ? &sources[index] : NULL);
        origin->alias = fields_text(&fields, "alias");
        origin->tie_column = fields_text(&fields, "tie_column");
        if (!fields_text(&fields, role_names[ROLE_VALUE]))
            fields_required_text(&fields, role_names[ROLE_STAMP]);
    }
    for (Role role = 0; role < WRITTEN_ROLES; role++)
        origin->expressions[role] = fields_text(&fields, role_names[role]);
    if (origin->formula)
        check_formula_is_alone(&fields, origin);
    if (origin->expressions[ROLE_HOLDS] && origin->expressions[ROLE_VALUE])
        RAISE(FAULT_INVALID, psprintf("%s has both holds and value", fields.subject),
              .hint = "Keep value, and make the condition the formula of another process.");
    if (origin->expressions[ROLE_HOLDS] && origin->expressions[ROLE_FINISH])
        RAISE(FAULT_INVALID, psprintf("%s has both holds and finish", fields.subject),
              .hint = "With holds, rows are readings and have no end. To choose among rows with an "
                      "end, use filter.");
    process_take_origin(spec, index);
    if (process->is_attribute)
        check_attribute(&fields, process, origin);
}

static void add_relation(Spec *spec, JsonbContainer *row)
{
    Fields fields = {row, "a relation"};
    const char *a = fields_required_text(&fields, "a");
    const char *b = fields_required_text(&fields, "b");
    const char *pick = fields_text(&fields, "pick");
    Allen relations;
    const Fault *fault = allen_parse(fields_required_text(&fields, "relations"), &relations);
    if (fault)
        host_raise(fault);

    Clause *clause = pattern_add_clause(spec->pattern, event_named(a, false, -1), relations,
                                        event_named(b, false, -1));
    fields.subject = psprintf("the relation of \"%s\" to \"%s\"", a, b);
    for (BoundKind measure = 0; measure < BOUND_COUNT; measure++) {
        clause->bounds[measure].min =
            fields_duration(&fields, psprintf("min_%s", bound_names[measure]), -UNBOUNDED);
        clause->bounds[measure].max =
            fields_duration(&fields, psprintf("max_%s", bound_names[measure]), UNBOUNDED);
    }
    clause->where = fields_text(&fields, "condition");
    clause->tolerance = fields_duration(&fields, "tolerance", 0);
    clause->pick = !pick ? PICK_ALL : pg_strcasecmp(pick, "first") == 0 ? PICK_FIRST : PICK_LAST;
}

static void name_spec(void *name)
{
    errcontext("spec \"%s\"", (const char *)name);
}

static Spec *read_definition(const char *name, Jsonb *definition, const Oid *sources, bool is_whole)
{
    Spec *spec = NEW(Spec);
    Fields fields = {&definition->root, psprintf("spec \"%s\"", name)};
    const char *text = fields_text(&fields, "pattern");
    JsonbContainer *row;
    ErrorContextCallback callback = {error_context_stack, name_spec, unconstify(char *, name)};
    error_context_stack = &callback;

    spec->name = name;
    spec->distrusted_owner = fields_text(&fields, "distrusted_owner");
    spec->definition = definition;
    spec->pattern = pattern_new();
    spec->partition = NO_PARTITION;
    spec->mode = mode_from_name(fields_required_text(&fields, "mode"));
    if (fields_container(&fields, "servers"))
        spec->layout =
            strcmp(fields_required_text(&fields, "layout"), "key") == 0 ? LAYOUT_KEY : LAYOUT_SPLIT;
    const char *path = fields_required_text(&fields, "search_path");
    spec->search_path = *path ? psprintf("%s, pg_temp", path) : "pg_temp";
    spec->time_zone = fields_required_text(&fields, "time_zone");
    spec->date_style = fields_required_text(&fields, "date_style");
    spec->pattern->within = fields_duration(&fields, "within", UNBOUNDED);
    const JsonbContainer *processes = fields_container(&fields, "processes");
    spec->origins = NEW_ARRAY(Origin, processes ? Min(JsonContainerSize(processes), MAX_SLOTS) : 0);
    for (int i = 0; (row = fields_list_item(&fields, "processes", i)); i++)
        add_process(spec, row, sources);
    if (text && is_whole)
        pattern_parse(spec->pattern, text);
    for (int i = 0; is_whole && (row = fields_list_item(&fields, "relations", i)); i++)
        add_relation(spec, row);
    if (is_whole)
        spec_analyse(spec);

    error_context_stack = callback.previous;
    return spec;
}

Spec *spec_from_definition(const char *name, Jsonb *definition, const Oid *sources)
{
    return read_definition(name, definition, sources, true);
}

Spec *spec_of_sources(const char *name, Jsonb *definition, const Oid *sources)
{
    return read_definition(name, definition, sources, false);
}

/* Its first value, which may be NULL. */
static char *ask_about(const char *name, const char *sql)
{
    spi_check(SPI_execute_with_args(sql, 1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(name)},
                                    NULL, true, 0));
    return SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
}

static void report_unknown_spec(const char *name)
{
    Suggestion suggestion = {.wanted = name};
    const char *owner = ask_about(name, "SELECT predrel._owner_of($1)");
    if (owner)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for spec \"%s\"", name),
                errdetail("Its owner is %s.", owner),
                errhint("Another role's spec needs the SELECT privilege on all of its sources."));
    spi_check(SPI_execute("SELECT name FROM predrel.spec ORDER BY name", true, 0));
    for (uint64 i = 0; i < SPI_processed; i++)
        suggestion_offer(&suggestion,
                         SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
    RAISE(FAULT_UNKNOWN, psprintf("spec \"%s\" does not exist", name),
          .hint = suggestion_hint(&suggestion, "The specs are the rows of predrel.spec."));
}

typedef struct Lookup {
    const char *name;
    Jsonb *definition;
} Lookup;

static void look_up_definition(void *context)
{
    Lookup *lookup = context;
    bool missing;
    SPI_connect();
    spi_check(SPI_execute_with_args("SELECT predrel._definition_to_run($1)", 1, (Oid[]){TEXTOID},
                                    (Datum[]){CStringGetTextDatum(lookup->name)}, NULL, true, 0));
    Datum definition = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &missing);
    if (missing)
        report_unknown_spec(lookup->name);
    definition = SPI_datumTransfer(definition, false, -1);
    SPI_finish();
    lookup->definition = DatumGetJsonbP(definition);
}

Jsonb *spec_load_definition(const char *name)
{
    Lookup lookup = {.name = name};
    extension_require_current();
    trust_own_sql(look_up_definition, &lookup);
    return lookup.definition;
}

static void find_citus_layout(void *context)
{
    Spec *spec = context;
    spec->layout = citus_layout(spec);
    spec->is_on_citus = spec->layout != LAYOUT_LOCAL;
}

static Spec *lent = NULL;

void spec_lend(Spec *spec, void (*work)(void *context), void *context)
{
    lent = spec;
    PG_TRY();
    {
        work(context);
    }
    PG_FINALLY();
    {
        lent = NULL;
    }
    PG_END_TRY();
}

/* A shard has neither the options, nor the attributes, nor the other keys of a group. */
static void choose_layout(Spec *spec, bool has_options)
{
    const char *layout = fields_text(&(Fields){&spec->definition->root, "a spec"}, "layout");
    const bool is_fleet = spec_is_fleet(spec);
    if (layout && strcmp(layout, "citus") == 0)
        trust_own_sql(find_citus_layout, spec);
    if (spec->layout == LAYOUT_KEY && is_fleet && !has_options && !spec->is_on_citus)
        RAISE(FAULT_UNSUPPORTED,
              psprintf("spec \"%s\" has %s, so its shards cannot detect alone", spec->name,
                       spec->attributes ? "attributes" : "an aggregate with OVER"),
              .hint = "Use the layout 'split'. To monitor it, call predrel.maintain with poll.");
    if (spec->layout == LAYOUT_KEY && (is_fleet || has_options))
        spec->layout = LAYOUT_SPLIT;
}

Spec *spec_load_with_options(const char *name, Jsonb *options)
{
    Spec *spec = lent;
    lent = NULL;
    if (spec)
        return spec;
    Jsonb *definition = spec_load_definition(name);
    spec = spec_from_definition(
        name, options ? definition_with_options(definition, options) : definition, NULL);
    choose_layout(spec, options != NULL);
    return spec;
}

Spec *spec_load(const char *name)
{
    return spec_load_with_options(name, NULL);
}

SQL_FUNCTION(predrel_report_unknown_spec)
{
    SPI_connect();
    report_unknown_spec(PG_GETARG_STRING(0));
    PG_RETURN_VOID();
}
