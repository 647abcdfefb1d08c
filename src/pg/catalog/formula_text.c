#include "pg/catalog/formula_text.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

void formula_text_refuse(const FormulaText *text, FaultKind kind, int location, const char *message,
                         const char *hint)
{
    RAISE(kind, message, .hint = hint, .source = location < 0 ? NULL : text->subject.text,
          .offset = location);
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
                            "Its value must follow from the processes alone. To bring in a table, "
                            "make it a process.");
    if (!IsA(node, FuncCall) || !text->is_function || list_length(call->funcname) != 1 ||
        !text->is_function(strVal(linitial(call->funcname))))
        return raw_expression_tree_walker(node, take_calls, text);

    if (call->agg_star || call->agg_distinct || call->agg_order || call->agg_filter || call->over ||
        call->func_variadic)
        formula_text_refuse(
            text, FAULT_SYNTAX, call->location,
            psprintf("%s() takes plain arguments here", strVal(linitial(call->funcname))),
            "It has no *, DISTINCT, ORDER BY, FILTER or OVER. Write it like count(alarm) or "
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
static void suggest_types(void *unused)
{
    if (geterrcode() == ERRCODE_UNDEFINED_FUNCTION)
        errhint("A signal is float8, so write round(x::numeric, 1). A process without a value, or "
                "with holds, is boolean.");
}

Node *formula_text_analyse(FormulaText *text, Node *raw)
{
    ErrorContextCallback callback = {error_context_stack, suggest_types};
    ParseState *parser = make_parsestate(NULL);
    parser->p_sourcetext = text->subject.text;
    parser->p_pre_columnref_hook = name_hook;
    parser->p_paramref_hook = call_hook;
    parser->p_ref_hook_state = text;
    take_calls(raw, text);
    error_context_stack = &callback;
    Node *tree = transformExpr(parser, raw, EXPR_KIND_WHERE);
    error_context_stack = callback.previous;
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

/* The parser has folded the others, and does not say which they were. */
bool formula_text_is_quoted(const FormulaText *text, const ColumnRef *name, int place)
{
    const char *written = text->subject.text + name->location;
    for (bool is_inside = false; *written && (place > 0 || *written == ' '); written++) {
        is_inside ^= *written == '"';
        place -= !is_inside && *written == '.';
    }
    return *written == '"' || pg_strncasecmp(written, "u&\"", strlen("u&\"")) == 0;
}

/* As it was typed, since of two processes that differ only in letter case it means the exact one.
 */
static const char *as_typed(const FormulaText *text, const ColumnRef *name)
{
    const char *folded = strVal(linitial(name->fields));
    const char *written = text->subject.text + name->location;
    return pg_strncasecmp(written, folded, strlen(folded)) == 0 ? pnstrdup(written, strlen(folded))
                                                                : folded;
}

int formula_text_find_process(const FormulaText *text, const Pattern *pattern,
                              const ColumnRef *name)
{
    return pattern_match_process(pattern, as_typed(text, name),
                                 formula_text_is_quoted(text, name, 0), -1);
}

const Measure *formula_text_find_measure(const FormulaText *text, const Origin *origin,
                                         const ColumnRef *name)
{
    const char *wanted = strVal(llast(name->fields));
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
