/* The spec of a call of predrel.match. */
#include "pg/catalog/definition.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/builtins.h"

#include "core/base/suggest.h"

/* Unquoted, a name such as Sensor Log reads as a table and its alias. */
static void suggest_quotes(const char *written)
{
    int length = 0;
    for (int words = 0; words < 4 && written[length]; words++) {
        length += (int)strspn(written + length, " ");
        length += (int)strcspn(written + length, " \t\r\n,;)");
        char *name = pnstrdup(written, length);
        if (length < NAMEDATALEN && OidIsValid(RelnameGetRelid(name)))
            errhint("A name with capitals or blanks needs double quotes: %s.",
                    quote_identifier(name));
    }
}

static void point_into_query(void *context)
{
    const char *query = context;
    int position = geterrposition();
    errors_point_into(query);
    if (position > 0 && geterrcode() == ERRCODE_UNDEFINED_TABLE)
        suggest_quotes(query + pg_mbcharcliplen(query, (int)strlen(query), position - 1));
}

static bool locks_rows(Node *node, void *context)
{
    if (node && IsA(node, Query))
        return ((Query *)node)->rowMarks != NIL ||
               query_tree_walker((Query *)node, locks_rows, context, 0);
    return node && expression_tree_walker(node, locks_rows, context);
}

static Query *analyse_query(const char *text)
{
    ErrorContextCallback callback = {error_context_stack, point_into_query,
                                     unconstify(char *, text)};
    error_context_stack = &callback;
    List *statements = raw_parser(text, RAW_PARSE_DEFAULT);
    RawStmt *statement = list_length(statements) == 1 ? linitial(statements) : NULL;
    Query *query = statement && IsA(statement->stmt, SelectStmt)
                       ? parse_analyze_fixedparams(statement, text, NULL, 0, NULL)
                       : NULL;
    error_context_stack = callback.previous;

    if (!query || query->commandType != CMD_SELECT || query->hasModifyingCTE ||
        locks_rows((Node *)query, NULL))
        RAISE(FAULT_INVALID, "the query of predrel.match must be one read-only SELECT",
              .detail = psprintf("The query is: %s", text),
              .hint = "It needs the columns process and stamp, and can have finish, holds, "
                      "releases, key and id.");
    return query;
}

static bool has_column(const Query *query, const char *name, bool required)
{
    Suggestion suggestion = {.wanted = name};
    ListCell *cell;
    foreach (cell, query->targetList) {
        const TargetEntry *column = lfirst(cell);
        if (column->resjunk || !column->resname)
            continue;
        if (strcmp(column->resname, name) == 0)
            return true;
        suggestion_offer(&suggestion, column->resname);
    }
    if (required)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("the query of predrel.match has no column \"%s\"", name),
                suggestion.best
                    ? errhint("Did you mean \"%s\" to be \"%s\"?", suggestion.best, name)
                    : errhint("Name one with AS %s.", name));
    return false;
}

static const char *ignored_column_hint(const char *name)
{
    Suggestion suggestion = {.wanted = name};
    for (Role role = 0; role < ROLE_COUNT; role++)
        if (role != ROLE_FILTER)
            suggestion_offer(&suggestion, role_names[role]);
    if (strcmp(name, "?column?") == 0)
        return "Name a condition with AS holds. Without that, each row is an instant.";
    if (pg_strncasecmp(name, "end", strlen("end")) == 0 || pg_strcasecmp(name, "stop") == 0)
        return "Name an end with AS finish.";
    /* Too many other columns are one letter away from "key" or "id", so only a plural counts. */
    if (suggestion.best && (suggestion.distance <= (strlen(suggestion.best) > strlen("key")) ||
                            pg_strcasecmp(name, psprintf("%ss", suggestion.best)) == 0))
        return suggestion_hint(&suggestion, NULL);
    return NULL;
}

static void notice_ignored_columns(const Query *query)
{
    StringInfoData names;
    const char *hint = NULL;
    int count = 0;
    ListCell *cell;
    initStringInfo(&names);
    foreach (cell, query->targetList) {
        const TargetEntry *column = lfirst(cell);
        bool is_used =
            column->resjunk || !column->resname || strcmp(column->resname, "process") == 0;
        for (Role role = 0; role < ROLE_COUNT && !is_used; role++)
            is_used = role != ROLE_FILTER && strcmp(column->resname, role_names[role]) == 0;
        if (is_used)
            continue;
        appendStringInfo(&names, "%s\"%s\"", count++ > 0 ? ", " : "", column->resname);
        hint = hint ? hint : ignored_column_hint(column->resname);
    }
    if (count > 0)
        ereport(NOTICE,
                errmsg(count == 1 ? "column %s of the query is ignored"
                                  : "columns %s of the query are ignored",
                       names.data),
                errhint("%s", hint ? hint
                                   : "Only process, stamp, finish, holds, releases, key and id are "
                                     "read. To keep rooms apart, write: room AS key."));
}

static void check_option_name(const char *name, const Fields *fields)
{
    static const char *const known[] = {"max_silence",  "merge_gap", "min_count",   "min_duration",
                                        "max_duration", "sampled",   "clock_error", "absent",
                                        "readings",     "keyed"};
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < lengthof(known); i++) {
        if (strcmp(name, known[i]) == 0)
            return;
        suggestion_offer(&suggestion, known[i]);
    }
    RAISE(FAULT_INVALID, psprintf("unknown option \"%s\" for %s", name, fields->subject),
          .hint = suggestion_hint(
              &suggestion,
              "The options are max_silence, merge_gap, min_count, min_duration, max_duration, "
              "sampled, clock_error, absent, readings and keyed. Expressions are columns of the "
              "query."));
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

static JsonbIterator *iterate_object(JsonbValue *value)
{
    if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
        RAISE(
            FAULT_INVALID,
            psprintf("options must be an object for each process, not %s", json_scalar_text(value)),
            .hint = "Write them like {\"hot\": {\"merge_gap\": \"10 s\"}}.");
    JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
    JsonbValue opening;
    JsonbIteratorNext(&iterator, &opening, true);
    return iterator;
}

static bool next_member(JsonbIterator **iterator, char **name, JsonbValue *value)
{
    if (JsonbIteratorNext(iterator, value, true) != WJB_KEY)
        return false;
    *name = json_scalar_text(value);
    JsonbIteratorNext(iterator, value, true);
    return true;
}

static void apply_options(Spec *spec, const char *process_name, JsonbValue *options)
{
    JsonbIterator *iterator = iterate_object(options);
    int index = pattern_find_process(spec->pattern, process_name, false, -1);
    Process *process = spec_process(spec, index);
    Fields fields = {options->val.binary.data, psprintf("process \"%s\"", process->name)};
    char *name;
    JsonbValue value;
    while (next_member(&iterator, &name, &value))
        check_option_name(name, &fields);

    fields_read_shaping(&fields, &process->shaping);
    process->absent = fields_flag(&fields, "absent", false);
    apply_switch(&fields, "readings", &spec->origins[index], ROLE_HOLDS);
    apply_switch(&fields, "keyed", &spec->origins[index], ROLE_KEY);
    if (!fields_flag(&fields, "readings", true))
        spec->origins[index].expressions[ROLE_RELEASES] = NULL;
}

Spec *spec_for_match(const char *pattern, const char *query, Jsonb *options)
{
    Spec *spec = NEW(Spec);
    spec->pattern = pattern_new();
    pattern_parse(spec->pattern, pattern);
    pattern_declare_processes(spec->pattern);
    spec->query = analyse_query(query);
    has_column(spec->query, "process", true);

    for (Role role = 0; role < ROLE_COUNT; role++)
        if (role != ROLE_FILTER && has_column(spec->query, role_names[role], role == ROLE_STAMP))
            for (int process = 0; process < spec_process_count(spec); process++)
                spec->origins[process].expressions[role] = role_names[role];

    notice_ignored_columns(spec->query);
    if (options) {
        JsonbValue value;
        char *name;
        JsonbToJsonbValue(options, &value);
        for (JsonbIterator *iterator = iterate_object(&value);
             next_member(&iterator, &name, &value);)
            apply_options(spec, name, &value);
    }
    for (int index = 0; index < spec_process_count(spec); index++) {
        Process *process = spec_process(spec, index);
        const char **expressions = spec->origins[index].expressions;
        if (expressions[ROLE_HOLDS])
            expressions[ROLE_FINISH] = NULL;
        process->keyed = expressions[ROLE_KEY] != NULL;
        process->shaping.readings = expressions[ROLE_HOLDS] != NULL;
        process->shaping.has_releases = expressions[ROLE_RELEASES] != NULL;
    }
    pattern_resolve(spec->pattern);
    pattern_check(spec->pattern);
    return spec;
}
