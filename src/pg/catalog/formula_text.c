#include "pg/catalog/formula_text.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_oper.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/base/suggest.h"

void formula_text_refuse(const FormulaText *text, FaultKind kind, int location, const char *message,
                         const char *hint)
{
    RAISE(kind, message, .hint = hint, .source = location < 0 ? NULL : text->subject.text,
          .offset = location);
}

/* PostgreSQL's own error would suggest a cast. */
static void refuse_unknown_function(const FormulaText *text, const FuncCall *call)
{
    Suggestion suggestion = {.wanted = strVal(llast(call->funcname))};
    const ListCell *cell;
    if (list_length(call->funcname) != 1 ||
        FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true) ||
        OidIsValid(TypenameGetTypid(suggestion.wanted)))
        return;
    foreach (cell, text->functions)
        suggestion_offer(&suggestion, strVal(lfirst(cell)));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("unknown function %s()", suggestion.wanted),
            errhint("%s", suggestion_hint(&suggestion,
                                          "It is neither one of predrel's functions of time, nor a "
                                          "function on the spec's search path.")),
            errposition(pg_mbstrlen_with_len(text->subject.text, call->location) + 1));
}

/* The parser has a hook for parameters but none for calls, so each call becomes a parameter, in
 * place. */
static bool take_calls(Node *node, void *context)
{
    FormulaText *text = context;
    FuncCall *call = (FuncCall *)node;
    StaticAssertStmt(sizeof(ParamRef) <= sizeof(FuncCall), "a parameter fits in place of a call");
    if (!node)
        return false;
    if (IsA(node, SubLink) || IsA(node, ParamRef))
        formula_text_refuse(text, FAULT_UNSUPPORTED, exprLocation(node),
                            psprintf("%s has a %s", text->subject.what,
                                     IsA(node, SubLink) ? "subquery" : "parameter"),
                            "Its value must follow from the processes alone. To look a value up in "
                            "a table, make it an attribute: a process with a source, a key and a "
                            "value, but no stamp.");
    const bool is_ours = IsA(node, FuncCall) && list_length(call->funcname) == 1 &&
                         list_member(text->functions, linitial(call->funcname));
    if (IsA(node, FuncCall) && !is_ours && call->over)
        formula_text_refuse(
            text, FAULT_UNSUPPORTED, call->location,
            psprintf("%s() cannot be taken over keys", strVal(llast(call->funcname))),
            "OVER takes predrel's aggregates, such as avg, median, max and count.");
    if (IsA(node, FuncCall) && !is_ours)
        refuse_unknown_function(text, call);
    if (!is_ours)
        return raw_expression_tree_walker(node, take_calls, text);

    if (call->agg_star || call->agg_distinct || call->agg_order ||
        (call->agg_filter && !call->over) || call->func_variadic)
        formula_text_refuse(
            text, FAULT_SYNTAX, call->location,
            psprintf("%s() takes plain arguments here", strVal(linitial(call->funcname))),
            "It has no *, DISTINCT or ORDER BY, and FILTER needs OVER. Write it like count(alarm) "
            "or "
            "max(temp, '5 min').");
    FuncCall *copy = NEW(FuncCall);
    *copy = *call;
    text->calls = lappend(text->calls, copy);
    text->leaves = lappend(text->leaves, NULL);
    ParamRef parameter = {T_ParamRef, list_length(text->calls), copy->location};
    memcpy(node, &parameter, sizeof(parameter));
    return false;
}

static Node *name_hook(ParseState *parser, ColumnRef *name)
{
    FormulaText *text = parser->p_ref_hook_state;
    if (!IsA(llast(name->fields), String))
        formula_text_refuse(text, FAULT_SYNTAX, name->location, "\"*\" stands for nothing here",
                            "Name what you mean.");
    return text->name(text, name);
}

/* BETWEEN and IN can analyse one operand twice. */
static Node *call_hook(ParseState *parser, ParamRef *parameter)
{
    FormulaText *text = parser->p_ref_hook_state;
    ListCell *leaf = list_nth_cell(text->leaves, parameter->number - 1);
    if (!lfirst(leaf))
        lfirst(leaf) = text->call(text, list_nth(text->calls, parameter->number - 1));
    return copyObjectImpl(lfirst(leaf));
}

/* PostgreSQL's own hint does not say what type a name has. */
static void suggest_types(void *text)
{
    if (geterrcode() != ERRCODE_UNDEFINED_FUNCTION)
        return;
    const char *folded = host_fold_case(text);
    if (strstr(folded, "round") || strstr(folded, "trunc"))
        errhint("Most signals of numbers are float8, so write round(x::numeric, 1).");
    else if (strstr(folded, "elapsed") || strstr(folded, "duration"))
        errhint("elapsed and duration give an interval, so compare them with one, as in '300 s'.");
    else
        errhint("A signal has the type of its value, and most numbers are float8. A process "
                "without a value, or with holds, is boolean. Add a cast.");
}

static bool is_division(const Node *node)
{
    const Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *)node)->funcid : InvalidOid;
    const Oid operator= IsA(node, OpExpr) ? ((const OpExpr *)node)->opno : InvalidOid;
    const char *name = OidIsValid(function) && function < FirstGenbkiObjectId
                           ? get_func_name(function)
                       : OidIsValid(operator) && operator<FirstGenbkiObjectId ? get_opname(operator)
                                                                              : "";
    return strcmp(name, "/") == 0 || strcmp(name, "%") == 0 || strcmp(name, "div") == 0 ||
           strcmp(name, "mod") == 0;
}

/* Makes each a / b into a / NULLIF(b, 0), in place. */
static bool guard_divisions(Node *node, void *unused)
{
    if (!node)
        return false;
    expression_tree_walker(node, guard_divisions, NULL);
    if (!is_division(node))
        return false;
    ListCell *divisor =
        list_last_cell(IsA(node, OpExpr) ? ((OpExpr *)node)->args : ((FuncExpr *)node)->args);
    const Oid type = exprType(lfirst(divisor));
    if (TypeCategory(type) != TYPCATEGORY_NUMERIC)
        return false;
    Node *zero =
        (Node *)makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum("0"), false, false);
    OpExpr *guard = (OpExpr *)make_op(NULL, list_make2(makeString("pg_catalog"), makeString("=")),
                                      lfirst(divisor), zero, NULL, -1);
    NodeSetTag(guard, T_NullIfExpr);
    guard->opresulttype = type;
    lfirst(divisor) = guard;
    return false;
}

Node *formula_text_analyse(FormulaText *text, Node *raw)
{
    ErrorContextCallback callback = {error_context_stack, suggest_types,
                                     unconstify(char *, text->subject.text)};
    ParseState *parser = make_parsestate(NULL);
    parser->p_sourcetext = text->subject.text;
    parser->p_pre_columnref_hook = name_hook;
    parser->p_paramref_hook = call_hook;
    parser->p_ref_hook_state = text;
    take_calls(raw, text);
    error_context_stack = &callback;
    Node *tree = transformExpr(parser, raw, EXPR_KIND_WHERE);
    error_context_stack = callback.previous;
    guard_divisions(tree, NULL);
    Oid type = getBaseType(exprType(tree));
    tree = sql_cast(parser, tree, type == UNKNOWNOID ? TEXTOID : type, COERCION_ASSIGNMENT);
    assign_expr_collations(parser, tree);
    return tree;
}

Node *formula_text_require_boolean(const FormulaText *text, Node *tree)
{
    if (exprType(tree) != BOOLOID)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s must be boolean, not %s", text->subject.what,
                       format_type_be(exprType(tree))),
                errhint("Compare it with something."));
    return tree;
}

static const char *part_as_written(const FormulaText *text, const ColumnRef *name, int place)
{
    const char *written = text->subject.text + name->location;
    for (bool is_inside = false; *written && (place > 0 || *written == ' '); written++) {
        is_inside ^= *written == '"';
        place -= !is_inside && *written == '.';
    }
    return written;
}

/* The parser has folded the others, and does not say which they were. */
bool formula_text_is_quoted(const FormulaText *text, const ColumnRef *name, int place)
{
    const char *written = part_as_written(text, name, place);
    return *written == '"' || pg_strncasecmp(written, "u&\"", strlen("u&\"")) == 0;
}

const char *formula_text_name(const FormulaText *text, const ColumnRef *name, int place)
{
    const char *parsed = strVal(list_nth(name->fields, place));
    const char *written = part_as_written(text, name, place);
    StringInfoData whole;
    initStringInfo(&whole);
    if (*written == '"') {
        for (written++; *written && (*written != '"' || *++written == '"'); written++)
            appendStringInfoChar(&whole, *written);
        return whole.data;
    }
    for (; isalnum((unsigned char)*written) || IS_HIGHBIT_SET(*written) || *written == '_' ||
           *written == '$';
         written++)
        appendStringInfoChar(&whole, *written);
    return pg_strncasecmp(whole.data, parsed, strlen(parsed)) == 0 ? whole.data : parsed;
}

typedef struct NameSearch {
    List *names;
    NameScope scope;
} NameSearch;

static bool collect_names(Node *node, void *context)
{
    NameSearch *search = context;
    const ColumnRef *name = (const ColumnRef *)node;
    if (!node || IsA(node, SubLink) ||
        (IsA(node, FuncCall) && ((FuncCall *)node)->over && search->scope == NAMES_OF_OWN_KEY))
        return false;
    if (IsA(node, ColumnRef) && list_length(name->fields) == 1 &&
        IsA(linitial(name->fields), String))
        search->names = lappend(search->names, node);
    return raw_expression_tree_walker(node, collect_names, search);
}

List *formula_text_names(const FormulaText *text, const Origin *with_measures, NameScope scope)
{
    NameSearch search = {NIL, scope};
    ListCell *cell;
    collect_names(sql_parse_raw(text->subject.text), &search);
    foreach (cell, search.names)
        if (with_measures && formula_text_find_measure(text, with_measures, lfirst(cell)))
            search.names = foreach_delete_current(search.names, cell);
    return search.names;
}

int formula_text_find_process(const FormulaText *text, const Pattern *pattern,
                              const ColumnRef *name)
{
    return pattern_match_process(pattern, formula_text_name(text, name, 0),
                                 formula_text_is_quoted(text, name, 0), -1);
}

const Measure *formula_text_find_measure(const FormulaText *text, const Origin *origin,
                                         const ColumnRef *name)
{
    const char *wanted = formula_text_name(text, name, list_length(name->fields) - 1);
    bool is_quoted = formula_text_is_quoted(text, name, list_length(name->fields) - 1);
    const Measure *found = NULL;
    FOR_EACH (measure, origin->measures)
        if (strcmp(measure->name, wanted) == 0)
            return measure;
    FOR_EACH (measure, origin->measures) {
        if (is_quoted || strcmp(host_fold_case(measure->name), host_fold_case(wanted)) != 0)
            continue;
        if (found)
            formula_text_refuse(text, FAULT_INVALID, name->location,
                                psprintf("measure name \"%s\" is ambiguous", wanted),
                                "Put the exact name in double quotes.");
        found = measure;
    }
    return found;
}
