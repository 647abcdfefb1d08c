#include "pg/catalog/call_arguments.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_expr.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/timestamp.h"

void arguments_refuse(const CallArguments *arguments, const Node *at, const char *message)
{
    formula_text_refuse(&arguments->text->text, FAULT_INVALID,
                        at ? exprLocation(at) : arguments->call->location, message,
                        psprintf("Write it like %s.", arguments->usage));
}

CallArguments arguments_of(const NodeText *text, const FuncCall *call, const char *usage)
{
    CallArguments arguments = {text, call, strVal(linitial(call->funcname)), usage};
    ListCell *cell;
    foreach (cell, call->args) {
        const NamedArgExpr *named = lfirst(cell);
        if (!IsA(named, NamedArgExpr)) {
            arguments.plain = lappend(arguments.plain, lfirst(cell));
            continue;
        }
        Node **place = strcmp(named->name, "since") == 0  ? &arguments.since
                       : strcmp(named->name, "wrap") == 0 ? &arguments.wrap
                                                          : NULL;
        if (!place || *place)
            arguments_refuse(&arguments, lfirst(cell),
                             psprintf("%s() has %s argument \"%s\"", arguments.name,
                                      place ? "more than one" : "no", named->name));
        *place = (Node *)named->arg;
    }
    return arguments;
}

static bool varies(Node *node, void *unused)
{
    return node && (IsA(node, ColumnRef) || IsA(node, SubLink) || IsA(node, ParamRef) ||
                    raw_expression_tree_walker(node, varies, NULL));
}

/* Returns NULL if it names a process. */
static Node *analyse(const CallArguments *arguments, Node *raw)
{
    ParseState *parser = make_parsestate(NULL);
    parser->p_sourcetext = arguments->text->text.subject.text;
    return varies(raw, NULL) ? NULL : transformExpr(parser, copyObjectImpl(raw), EXPR_KIND_WHERE);
}

Datum argument_constant(const CallArguments *arguments, Node *raw, Oid type)
{
    ParseState *parser = make_parsestate(NULL);
    Node *value = analyse(arguments, raw);
    parser->p_sourcetext = arguments->text->text.subject.text;
    value = value ? sql_cast(parser, value, type, COERCION_ASSIGNMENT) : NULL;
    if (value) {
        Spec *spec = arguments->text->builder->spec;
        spec->unsimplified = lappend(spec->unsimplified, copyObjectImpl(value));
        value = (Node *)expression_planner((Expr *)value);
    }
    if (!value || !IsA(value, Const) || ((Const *)value)->constisnull)
        arguments_refuse(arguments, raw,
                         psprintf("%s() needs a constant of type %s here", arguments->name,
                                  format_type_be(type)));
    return ((Const *)value)->constvalue;
}

Duration argument_duration(const CallArguments *arguments, Node *raw, Duration least)
{
    const FormulaText *text = &arguments->text->text;
    const A_Const *literal = (const A_Const *)raw;
    const Duration duration =
        IsA(raw, A_Const) && !literal->isnull && IsA(&literal->val, String)
            ? host_parse_duration(literal->val.sval.sval, text->subject.text, literal->location)
            : duration_from_interval(
                  DatumGetIntervalP(argument_constant(arguments, raw, INTERVALOID)),
                  psprintf("the duration of %s()", arguments->name));
    if (duration < least)
        formula_text_refuse(text, FAULT_INVALID, exprLocation(raw),
                            psprintf("the duration of %s() must be positive: '%s'", arguments->name,
                                     host_print_duration(duration)),
                            "A formula can only look back.");
    return duration;
}

bool argument_is_count(const CallArguments *arguments, Node *raw)
{
    const Node *value = analyse(arguments, raw);
    return value && TypeCategory(exprType(value)) == TYPCATEGORY_NUMERIC;
}

int64 argument_count(const CallArguments *arguments, Node *raw, int64 most)
{
    const double count = DatumGetFloat8(argument_constant(arguments, raw, FLOAT8OID));
    if (!(count >= 1 && count <= (double)most) || count != rint(count))
        formula_text_refuse(
            &arguments->text->text, count > (double)most ? FAULT_LIMIT : FAULT_INVALID,
            exprLocation(raw),
            psprintf("%s() goes back 1 to " INT64_FORMAT " samples, not %s", arguments->name, most,
                     float8out_internal(count)),
            strcmp(arguments->name, "prev") == 0
                ? "To go back by a duration, use ago()."
                : "For a stretch of time, give a duration in quotes, such as '5 min'.");
    return (int64)count;
}

double argument_fraction(const CallArguments *arguments, Node *raw)
{
    const double fraction = DatumGetFloat8(argument_constant(arguments, raw, FLOAT8OID));
    if (!(fraction >= 0 && fraction <= 1))
        arguments_refuse(arguments, raw,
                         psprintf("the fraction of percentile() must be between 0 and 1, not %s",
                                  float8out_internal(fraction)));
    return fraction;
}

double argument_wrap(const CallArguments *arguments)
{
    if (!arguments->wrap)
        return 0;
    const double wrap = DatumGetFloat8(argument_constant(arguments, arguments->wrap, FLOAT8OID));
    if (!(wrap > 0) || isinf(wrap))
        arguments_refuse(
            arguments, arguments->wrap,
            psprintf("the wrap of increase() must be positive, not %s", float8out_internal(wrap)));
    return wrap;
}
