/* The spec of a call of predrel.match. */
#include "pg/catalog/process_columns.h"

#include <ctype.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/base/suggest.h"
#include "pg/catalog/analysis.h"
#include "pg/catalog/match_query.h"
#include "pg/catalog/options.h"
#include "pg/common/extension.h"

typedef struct MatchSpec {
    Spec spec;
    MatchCall call;
    bool reads_value;
} MatchSpec;

static List *option_names(void)
{
    return list_concat(process_column_names(),
                       list_make4(makeString("releases"), makeString("readings"),
                                  makeString("signal"), makeString("keyed")));
}

/* A flag that is false hides a column of the query from one process. */
static void apply_switch(const Fields *fields, const char *name, Origin *origin, Role role)
{
    if (!fields_flag(fields, name, origin->expressions[role] != NULL))
        origin->expressions[role] = NULL;
    else if (!origin->expressions[role])
        RAISE(FAULT_INVALID,
              psprintf("option \"%s\" for %s needs a column \"%s\"", name, fields->subject,
                       role_names[role]),
              .hint = "Add the column to the query.");
}

static Fields read_options(Spec *spec, const char *name, const JsonbValue *options)
{
    int index = pattern_match_process(spec->pattern, name, false, -1);
    /* As in {"merge_gap": "1 s"}, which lacks its process. */
    if (index < 0 && list_member(option_names(), makeString(unconstify(char *, name))) &&
        isdigit((unsigned char)*json_scalar_text(options)))
        iterate_options(options);
    if (index < 0) {
        index = spec_process_count(spec);
        pattern_add_process(spec->pattern, name)->any_case = true;
    }
    Fields fields = {NULL, psprintf("process \"%s\"", spec_process(spec, index)->name)};
    if (options->type == jbvString || options->type == jbvNumeric) {
        spec->origins[index].formula = json_scalar_text(options);
        return fields;
    }
    iterate_options(options);
    fields.object = options->val.binary.data;
    fields_check_names(&fields, "option", option_names());
    process_columns_read(&fields, spec_process(spec, index), &spec->origins[index]);
    spec->origins[index].expressions[ROLE_RELEASES] = fields_text(&fields, "releases");
    if (spec->origins[index].expressions[ROLE_RELEASES] && !spec->origins[index].formula)
        RAISE(FAULT_INVALID, psprintf("option \"releases\" for %s needs a formula", fields.subject),
              .hint = "For readings, it is a column of the query.");
    return fields;
}

static void take_column(Spec *spec, int index)
{
    const Process *process = spec_process(spec, index);
    const char *hint;
    const TargetEntry *column =
        match_query_find(spec->query, process->name, !process->any_case, &hint);
    if (!column)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("the query of predrel.match has no column \"process\", and none named \"%s\"",
                   process->name),
            errhint("%s", hint ? hint
                               : "Name a column with AS process. Or give each process a column of "
                                 "its name, or a formula."));
    spec->origins[index]
        .expressions[getBaseType(exprType((Node *)column->expr)) == BOOLOID ? ROLE_HOLDS
                                                                            : ROLE_VALUE] =
        quote_identifier(column->resname);
}

/* `fields` is NULL without options. */
static void take_columns(Spec *spec, int index, const Fields *fields)
{
    Origin *origin = &spec->origins[index];
    const char **expressions = origin->expressions;
    for (Role role = 0; role < WRITTEN_ROLES; role++) {
        bool counts = spec->is_wide ? role == ROLE_STAMP || role == ROLE_KEY || role == ROLE_ID
                                    : role != ROLE_FILTER;
        if (counts && match_query_has(spec->query, role_names[role], false))
            expressions[role] = role_names[role];
    }
    if (spec->is_wide)
        take_column(spec, index);
    if (fields) {
        apply_switch(fields, "readings", origin, ROLE_HOLDS);
        apply_switch(fields, "signal", origin, ROLE_VALUE);
        apply_switch(fields, "keyed", origin, ROLE_KEY);
        if (fields_flag(fields, "signal", false) && !fields_flag(fields, "readings", false))
            expressions[ROLE_HOLDS] = NULL;
        if (!fields_flag(fields, "readings", !fields_flag(fields, "signal", false)))
            expressions[ROLE_RELEASES] = NULL;
    }
    if (expressions[ROLE_HOLDS])
        expressions[ROLE_FINISH] = NULL;
    if (expressions[ROLE_HOLDS] || !((MatchSpec *)spec)->reads_value)
        expressions[ROLE_VALUE] = NULL;
}

static int declare(Spec *spec, const char *name, bool is_quoted)
{
    const int index = spec_process_count(spec);
    const char *hint = NULL;
    if (spec->is_wide && !match_query_find(spec->query, name, is_quoted, &hint)) {
        Suggestion suggestion = {.wanted = name};
        FOR_EACH (process, spec->pattern->processes)
            suggestion_offer(&suggestion, process->name);
        RAISE(FAULT_UNKNOWN, psprintf("unknown process \"%s\"", name),
              .hint =
                  hint ? hint
                       : suggestion_hint(&suggestion, "The query has no column \"process\", so "
                                                      "each process needs a column of its name."));
    }
    pattern_add_process(spec->pattern, name)->any_case = !is_quoted;
    take_columns(spec, index, NULL);
    process_take_origin(spec, index);
    return index;
}

/* Options for a name that nothing else has are most likely a slip. */
static void check_options_are_used(const Spec *spec, int mentioned, int with_options)
{
    Pattern known = *spec->pattern;
    known.processes.count = mentioned;
    for (int index = mentioned; index < with_options; index++)
        if (!spec_process(spec, index)->is_used && !spec->origins[index].formula)
            pattern_find_process(&known, spec_process(spec, index)->name, false, -1);
}

Spec *spec_for_match(const char *pattern, const char *query, Jsonb *options, bool reads_values)
{
    extension_require_current();
    MatchSpec *match = NEW(MatchSpec);
    Spec *spec = &match->spec;
    Fields fields[MAX_SLOTS] = {0};
    JsonbValue value;
    char *name;
    spec->pattern = pattern_new();
    spec->partition = NO_PARTITION;
    spec->declare = declare;
    match->call = (MatchCall){pattern, query, options, reads_values};
    spec->call = &match->call;
    /* So that no process moves while a formula adds others. */
    RESERVE(spec->pattern->processes, MAX_SLOTS);
    spec->origins = NEW_ARRAY(Origin, MAX_SLOTS);
    pattern_parse(spec->pattern, pattern);
    pattern_declare_processes(spec->pattern);
    const int mentioned = spec_process_count(spec);
    spec->query = match_query_analyse(query);
    spec->is_wide = !match_query_has(spec->query, "process", false);
    match_query_has(spec->query, "stamp", true);

    if (options)
        JsonbToJsonbValue(options, &value);
    for (JsonbIterator *iterator = options ? iterate_options(&value) : NULL;
         iterator && json_next_member(&iterator, &name, &value);) {
        Fields own = read_options(spec, name, &value);
        fields[pattern_match_process(spec->pattern, name, false, -1)] = own;
    }
    const int with_options = spec_process_count(spec);
    match->reads_value = reads_values || spec->is_wide || spec_has_formulas(spec);
    if (!spec->is_wide)
        match_query_check_columns(spec->query, match->reads_value);
    for (int index = 0; index < with_options; index++) {
        if (!spec->origins[index].formula)
            take_columns(spec, index, fields[index].object ? &fields[index] : NULL);
        process_take_origin(spec, index);
    }
    if (!spec_has_formulas(spec))
        check_options_are_used(spec, mentioned, with_options);
    spec_analyse(spec);
    check_options_are_used(spec, mentioned, with_options);
    return spec;
}
