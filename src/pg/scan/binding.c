#include "pg/scan/binding.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/catalog/signal_type.h"
#include "pg/catalog/sql_text.h"
#include "pg/common/extension.h"
#include "pg/scan/implied_columns.h"

static char *describe(const Spec *spec, int process, Role role)
{
    return psprintf("%s of process \"%s\"", role_names[role], spec_process(spec, process)->name);
}

static Source *source_of(Binding *binding, int process)
{
    const Spec *spec = binding->spec;
    Oid relation = spec->origins[process].relation;
    FOR_EACH (source, binding->sources)
        if (source->relation == relation)
            return source;

    PUSH(binding->sources) = (Source){relation, source_parser(spec, process)};
    return &LAST(binding->sources);
}

static Node *cast_for_role(Binding *binding, ParseState *parser, Node *expression, Role role,
                           const char *what)
{
    Oid given = getBaseType(exprType(expression));
    bool is_time = role == ROLE_STAMP || role == ROLE_FINISH;
    if (role == ROLE_FILTER && binding->spec->query)
        return sql_cast(parser, expression, TEXTOID, COERCION_EXPLICIT);
    if (role == ROLE_KEY || role == ROLE_ID)
        return sql_cast(parser, expression, key_type_for(given), COERCION_ASSIGNMENT);
    if (role == ROLE_VALUE)
        return signal_carried(expression);

    bool is_instant = given == TIMESTAMPTZOID || given == TIMESTAMPOID;
    Node *result = sql_cast(parser, expression,
                            !is_time     ? BOOLOID
                            : is_instant ? TIMESTAMPTZOID
                                         : binding->intervalts,
                            COERCION_ASSIGNMENT);
    if (!result)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s must be %s, not %s", what, is_time ? "a time" : "boolean",
                       format_type_be(given)),
                is_time ? errhint("Use timestamptz, timestamp, date, a range of these, or "
                                  "intervalts. For epoch seconds, use to_timestamp().")
                        : errhint("Compare it with something, as in value > 0."));
    binding->format.is_wide |= is_time && !is_instant && given != DATEOID &&
                               given != TSTZRANGEOID && given != TSRANGEOID &&
                               given != DATERANGEOID;
    return result;
}

static void bind_expression(Binding *binding, ParseState *parser, int process, Role role)
{
    const Spec *spec = binding->spec;
    const char *text = role == ROLE_FILTER && spec->query && !spec->is_wide
                           ? "process"
                           : spec->origins[process].expressions[role];
    if (!text)
        return;
    Subject subject = {describe(spec, process, role), text};
    subject_enter(&subject);
    Node *written = sql_parse(parser, text);
    binding->as_written[process][role] = written;
    binding->expressions[process][role] =
        cast_for_role(binding, parser, written, role, subject.what);
    assign_expr_collations(parser, binding->expressions[process][role]);
    subject_leave(&subject);
}

/* As in UNION: a column's own collation wins over the default, and two of them are an error. */
static void unify_collations(List *places)
{
    List *keys = NIL;
    ListCell *cell;
    foreach (cell, places)
        keys = lappend(keys, *(Node **)lfirst(cell));
    Oid collation = list_length(keys) > 1 ? select_common_collation(NULL, keys, false) : InvalidOid;
    foreach (cell, OidIsValid(collation) ? places : NIL) {
        Node **place = lfirst(cell);
        if (exprCollation(*place) == collation)
            continue;
        CollateExpr *collated = makeNode(CollateExpr);
        *collated = (CollateExpr){collated->xpr, (Expr *)*place, collation, -1};
        *place = (Node *)collated;
    }
}

/* Casts the expressions, in place, to one type. ROW constructors get one type for each field. */
static void unify_keys(List *places)
{
    List *keys = NIL;
    ListCell *cell;
    bool are_rows = true;
    foreach (cell, places) {
        Node *key = *(Node **)lfirst(cell);
        keys = lappend(keys, key);
        are_rows =
            are_rows && IsA(key, RowExpr) &&
            list_length(((RowExpr *)key)->args) == list_length(((RowExpr *)linitial(keys))->args);
    }
    int field_count = are_rows && keys ? list_length(((RowExpr *)linitial(keys))->args) : 0;
    for (int field = 0; field < field_count; field++) {
        List *fields = NIL;
        foreach (cell, keys)
            fields =
                lappend(fields, &list_nth_cell(((RowExpr *)lfirst(cell))->args, field)->ptr_value);
        unify_keys(fields);
    }
    Oid type = getBaseType(select_common_type(NULL, keys, "key", NULL));
    foreach (cell, places) {
        Node **place = lfirst(cell);
        *place = coerce_to_common_type(NULL, *place, type == VARCHAROID ? TEXTOID : type, "key");
        assign_expr_collations(NULL, *place);
    }
    unify_collations(places);
}

static ValueType *type_of(Node *expression, const char *what)
{
    Oid type = exprType(expression);
    Oid collation = exprCollation(expression);
    int32 typmod =
        IsA(expression, RowExpr) && type == RECORDOID
            ? BlessTupleDesc(ExecTypeFromExprList(((RowExpr *)expression)->args))->tdtypmod
            : -1;
    return value_type_new(type, typmod,
                          !OidIsValid(collation) && type_is_collatable(type) ? DEFAULT_COLLATION_OID
                                                                             : collation,
                          what);
}

static void bind_keys(Binding *binding)
{
    int first = __builtin_ctzll(binding->keyed);
    List *places = NIL;
    FOR_SLOTS (process, binding->keyed)
        places = lappend(places, &binding->expressions[process][ROLE_KEY]);
    Subject subject = {"the keys of all processes must have one type", ""};
    subject_enter(&subject);
    unify_keys(places);
    subject_leave(&subject);
    binding->key =
        type_of(binding->expressions[first][ROLE_KEY], describe(binding->spec, first, ROLE_KEY));
}

/* An attribute's key takes the type of the others, so that their indexes still serve. */
static Node *cast_like(Node *key, const Node *model)
{
    if (!IsA(key, RowExpr) || !IsA(model, RowExpr))
        return sql_cast(NULL, key, exprType(model), COERCION_ASSIGNMENT);
    List *fields = ((RowExpr *)key)->args;
    const List *models = ((const RowExpr *)model)->args;
    ListCell *cell;
    foreach (cell, fields)
        if (list_length(fields) != list_length(models) ||
            !(lfirst(cell) =
                  cast_like(lfirst(cell), list_nth(models, foreach_current_index(cell)))))
            return NULL;
    return key;
}

static void bind_attribute(Binding *binding, int process)
{
    const Spec *spec = binding->spec;
    Node **key = &binding->expressions[process][ROLE_KEY];
    ParseState *parser = source_parser(spec, process);
    PUSH(binding->attribute_sources) =
        (Source){spec->origins[process].relation, parser, SLOT_BIT(process)};
    for (Role role = 0; role < WRITTEN_ROLES; role++)
        bind_expression(binding, parser, process, role);
    if (!*key)
        return;
    if (!binding->key)
        RAISE(FAULT_INVALID,
              psprintf("attribute \"%s\" has a key, but no process with a stamp has one",
                       spec_process(spec, process)->name),
              .hint = "Give the readings a key too.");
    const Oid given = exprType(*key);
    *key = cast_like(*key, binding->expressions[__builtin_ctzll(binding->keyed)][ROLE_KEY]);
    if (!*key)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s has type %s, but the other keys have type %s",
                       describe(spec, process, ROLE_KEY), format_type_be(given),
                       format_type_be(binding->key->oid)),
                errhint("Cast one of them."));
    assign_expr_collations(parser, *key);
}

Binding *binding_new(const Spec *spec)
{
    Binding *binding = NEW(Binding);
    binding->spec = spec;
    binding->intervalts = extension_type("intervalts");
    binding->expressions = NEW_ARRAY(Expressions, spec_process_count(spec));
    binding->as_written = NEW_ARRAY(Expressions, spec_process_count(spec));

    FOR_SLOTS (process, binding_processes(binding)) {
        Source *source = source_of(binding, (int)process);
        source->processes |= SLOT_BIT(process);
        Node **expressions = binding->expressions[process];
        for (Role role = 0; role < WRITTEN_ROLES; role++)
            bind_expression(binding, source->parser, (int)process, role);
        expressions[ROLE_IS_NAN] =
            nan_test(&spec->origins[process], expressions[ROLE_HOLDS], expressions[ROLE_RELEASES]);
        if (!expressions[ROLE_ID])
            expressions[ROLE_ID] = tie_breaker(spec, (int)process, source->parser);
        if (binding->expressions[process][ROLE_KEY])
            binding->keyed |= SLOT_BIT(process);
        if (binding->expressions[process][ROLE_VALUE]) {
            binding->signals |= SLOT_BIT(process);
            if (exprType(binding->expressions[process][ROLE_VALUE]) == TEXTOID)
                binding->text_signals |= SLOT_BIT(process);
        }
        if (binding->expressions[process][ROLE_ID]) {
            unify_keys(list_make1(&binding->expressions[process][ROLE_ID]));
            binding->ids[process] = type_of(binding->expressions[process][ROLE_ID],
                                            describe(spec, (int)process, ROLE_ID));
            binding->ids[process]->is_hidden = !spec->origins[process].expressions[ROLE_ID];
            binding->format.has_id = true;
        }
    }
    if (binding->keyed)
        bind_keys(binding);
    FOR_SLOTS (process, spec->attributes)
        bind_attribute(binding, (int)process);
    binding->format =
        row_format(binding->format.is_wide, binding->format.has_id, binding->signals != 0);
    return binding;
}

static bool reads_text(Node *node, void *unused)
{
    const char category =
        node && IsA(node, Var) ? TypeCategory(exprType(node)) : TYPCATEGORY_DATETIME;
    return (category != TYPCATEGORY_DATETIME && category != TYPCATEGORY_TIMESPAN &&
            category != TYPCATEGORY_NUMERIC && category != TYPCATEGORY_RANGE) ||
           (node && IsA(node, SubLink)) || expression_tree_walker(node, reads_text, NULL);
}

bool binding_stamps_every_row(const Binding *binding, int process)
{
    Node *stamp = binding->as_written[process][ROLE_STAMP];
    return !binding->expressions[process][ROLE_FILTER] || IsA(stamp, Var) ||
           !reads_text(stamp, NULL);
}

Query *source_query(const Source *source, List *columns, Node *condition)
{
    Query *query = makeNode(Query);
    ListCell *cell;
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->rtable = source->parser->p_rtable;
    query->jointree = makeFromExpr(source->parser->p_joinlist, condition);
    query->hasSubLinks = source->parser->p_hasSubLinks;
    QUERY_SET_PERMISSIONS(query, source->parser);
    foreach (cell, columns)
        query->targetList =
            lappend(query->targetList,
                    makeTargetEntry(lfirst(cell), (AttrNumber)(foreach_current_index(cell) + 1),
                                    NULL, false));
    return copyObject(query);
}

static void check_access(const Source *source)
{
    Query *query = source_query(source, NIL, NULL);
    (void)QUERY_PERMISSIONS_OK(query);
}

void binding_check_access(const Binding *binding)
{
    FOR_EACH (source, binding->sources)
        check_access(source);
    FOR_EACH (source, binding->attribute_sources)
        check_access(source);
}
