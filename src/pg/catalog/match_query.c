#include "pg/catalog/match_query.h"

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

Query *match_query_analyse(const char *text)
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
                      "releases, value, key and id.");
    return query;
}

bool match_query_has(const Query *query, const char *name, bool required)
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

/* To ignore a misspelt column would give the answer to another question. */
static void refuse_slip(const Query *query, const TargetEntry *column)
{
    const char *name = column->resname;
    if (strcmp(name, "?column?") == 0 && exprType((Node *)column->expr) == BOOLOID &&
        !match_query_has(query, "holds", false))
        RAISE(FAULT_INVALID, "the query of predrel.match has a condition without a name",
              .hint = "Name it with AS holds. Without that column, each row is an instant.");
    for (Role role = 0; role < WRITTEN_ROLES; role++) {
        const char *known = role_names[role];
        /* Too many other columns are one letter away from "id", so only its plural counts. */
        const bool is_near = role == ROLE_ID
                                 ? pg_strcasecmp(name, "id") == 0 || pg_strcasecmp(name, "ids") == 0
                                 : host_name_distance(host_fold_case(name), known) <= 1;
        if (is_near && role != ROLE_FILTER && !match_query_has(query, known, false))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("the query of predrel.match has a column \"%s\", but none named \"%s\"",
                           name, known),
                    errhint("Did you mean \"%s\"? Otherwise leave the column out.", known));
    }
}

static const char *ignored_column_hint(const char *name)
{
    if (strcmp(name, "value") == 0)
        return "Compare it, as in value > 50 AS holds. Or give a process a formula or a measure.";
    if (pg_strncasecmp(name, "end", strlen("end")) == 0 || pg_strcasecmp(name, "stop") == 0)
        return "Name an end with AS finish.";
    return NULL;
}

void match_query_check_columns(const Query *query, bool reads_value)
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
        for (Role role = 0; role < WRITTEN_ROLES && !is_used; role++)
            is_used = role != ROLE_FILTER && (role != ROLE_VALUE || reads_value) &&
                      strcmp(column->resname, role_names[role]) == 0;
        if (is_used)
            continue;
        refuse_slip(query, column);
        appendStringInfo(&names, "%s\"%s\"", count++ > 0 ? ", " : "", column->resname);
        hint = hint ? hint : ignored_column_hint(column->resname);
    }
    if (count > 0)
        ereport(NOTICE,
                errmsg(count == 1 ? "column %s of the query is ignored"
                                  : "columns %s of the query are ignored",
                       names.data),
                errhint("%s", hint ? hint
                                   : "Only process, stamp, finish, holds, releases, value, key and "
                                     "id are read. To keep rooms apart, write: room AS key."));
}

const TargetEntry *match_query_find(const Query *query, const char *name, bool is_quoted,
                                    const char **hint)
{
    Suggestion suggestion = {.wanted = name};
    const TargetEntry *found = NULL;
    ListCell *cell;
    foreach (cell, query->targetList) {
        const TargetEntry *column = lfirst(cell);
        const char *label = column->resname;
        if (column->resjunk || !label || strcmp(label, "stamp") == 0 || strcmp(label, "key") == 0 ||
            strcmp(label, "id") == 0)
            continue;
        if (strcmp(label, name) == 0)
            return column;
        if (!is_quoted && strcmp(host_fold_case(label), host_fold_case(name)) == 0) {
            if (found)
                RAISE(FAULT_INVALID, psprintf("process name \"%s\" is ambiguous", name),
                      .detail =
                          psprintf("It matches both \"%s\" and \"%s\".", found->resname, label),
                      .hint = "Put the exact name in double quotes.");
            found = column;
        }
        suggestion_offer(&suggestion, label);
    }
    *hint = suggestion_hint(&suggestion, NULL);
    return found;
}
