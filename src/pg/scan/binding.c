#include "pg/scan/binding.h"

#include "access/relation.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/common/extension.h"

typedef struct Subject {
    const char *what;
    const char *text;
} Subject;

static void name_subject(void *context)
{
    const Subject *subject = context;
    errors_point_into(subject->text);
    if (geterrcode() == ERRCODE_WINDOWING_ERROR ||
        (geterrcode() == ERRCODE_WRONG_OBJECT_TYPE && strstr(host_fold_case(subject->text), "lag")))
        errhint("An expression sees one row. To compare a reading with the one before, make a view "
                "with lag() the source.");
    errcontext("%s", subject->what);
}

static char *describe(const Spec *spec, int process, Role role)
{
    return psprintf("%s of process \"%s\"", role_names[role], spec_process(spec, process)->name);
}

static ParseNamespaceItem *add_relation(ParseState *parser, Oid oid)
{
    Relation relation = relation_open(oid, AccessShareLock);
    char kind = relation->rd_rel->relkind;
    if (!RELKIND_HAS_TABLE_AM(kind) && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
        kind != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" cannot be a source", RelationGetRelationName(relation)),
                errhint("A source is a table, a view or a foreign table."));
    ParseNamespaceItem *item =
        addRangeTableEntryForRelation(parser, relation, AccessShareLock, NULL, true, true);
    relation_close(relation, NoLock);
    return item;
}

static Source *source_of(Binding *binding, int process)
{
    const Spec *spec = binding->spec;
    Oid relation = spec->origins[process].relation;
    FOR_EACH (source, binding->sources)
        if (source->relation == relation)
            return source;

    ParseState *parser = make_parsestate(NULL);
    addNSItemToQuery(parser,
                     spec->query
                         ? addRangeTableEntryForSubquery(parser, copyObject(spec->query),
                                                         makeAlias("query", NIL), false, true)
                         : add_relation(parser, relation),
                     true, true, true);
    PUSH(binding->sources) = (Source){relation, parser};
    return &LAST(binding->sources);
}

static Node *parse_expression(ParseState *parser, const char *text)
{
    const SelectStmt *select =
        (const SelectStmt *)linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt;
    const ResTarget *target =
        list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;
    if (!target || target->name || select->distinctClause || select->fromClause ||
        select->whereClause || select->groupClause || select->havingClause ||
        select->windowClause || select->sortClause || select->limitOffset || select->limitCount ||
        select->lockingClause)
        RAISE(FAULT_SYNTAX, psprintf("not one expression: '%s'", text),
              .hint = select->targetList == NIL ? "To give none, use NULL."
                                                : "It can have no FROM or WHERE. For a key of "
                                                  "several columns, write ROW(a, b).");
    parser->p_sourcetext = text;
    return transformExpr(parser, target->val, EXPR_KIND_WHERE);
}

static Node *cast(ParseState *parser, Node *expression, Oid type, CoercionContext context)
{
    return coerce_to_target_type(parser, expression, exprType(expression), type, -1, context,
                                 COERCE_IMPLICIT_CAST, -1);
}

static Node *cast_for_role(Binding *binding, ParseState *parser, Node *expression, Role role,
                           const char *what)
{
    Oid given = getBaseType(exprType(expression));
    bool is_time = role == ROLE_STAMP || role == ROLE_FINISH;
    if (role == ROLE_FILTER && binding->spec->query)
        return cast(parser, expression, TEXTOID, COERCION_EXPLICIT);
    if (role == ROLE_KEY || role == ROLE_ID)
        return cast(parser, expression,
                    given == UNKNOWNOID || given == VARCHAROID ? TEXTOID : given,
                    COERCION_ASSIGNMENT);

    bool is_instant = given == TIMESTAMPTZOID || given == TIMESTAMPOID;
    Node *result = cast(parser, expression,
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
    const char *text =
        role == ROLE_FILTER && spec->query ? "process" : spec->origins[process].expressions[role];
    if (!text)
        return;
    Subject subject = {describe(spec, process, role), text};
    ErrorContextCallback callback = {error_context_stack, name_subject, &subject};
    error_context_stack = &callback;
    Node *written = parse_expression(parser, text);
    binding->as_written[process][role] = written;
    binding->expressions[process][role] =
        cast_for_role(binding, parser, written, role, subject.what);
    assign_expr_collations(parser, binding->expressions[process][role]);
    error_context_stack = callback.previous;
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
    ErrorContextCallback callback = {error_context_stack, name_subject, &subject};
    error_context_stack = &callback;
    unify_keys(places);
    error_context_stack = callback.previous;
    binding->key =
        type_of(binding->expressions[first][ROLE_KEY], describe(binding->spec, first, ROLE_KEY));
}

Binding *binding_new(const Spec *spec)
{
    Binding *binding = NEW(Binding);
    binding->spec = spec;
    binding->intervalts = extension_type("intervalts");
    binding->expressions = NEW_ARRAY(Expressions, spec_process_count(spec));
    binding->as_written = NEW_ARRAY(Expressions, spec_process_count(spec));

    for (int process = 0; process < spec_process_count(spec); process++) {
        Source *source = source_of(binding, process);
        source->processes |= SLOT_BIT(process);
        for (Role role = 0; role < ROLE_COUNT; role++)
            bind_expression(binding, source->parser, process, role);
        if (binding->expressions[process][ROLE_KEY])
            binding->keyed |= SLOT_BIT(process);
        if (binding->expressions[process][ROLE_ID]) {
            unify_keys(list_make1(&binding->expressions[process][ROLE_ID]));
            binding->ids[process] =
                type_of(binding->expressions[process][ROLE_ID], describe(spec, process, ROLE_ID));
            binding->format.has_id = true;
        }
    }
    if (binding->keyed)
        bind_keys(binding);
    binding->format = row_format(binding->format.is_wide, binding->format.has_id);
    return binding;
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

void binding_check_access(const Binding *binding)
{
    FOR_EACH (source, binding->sources) {
        Query *query = source_query(source, NIL, NULL);
        (void)QUERY_PERMISSIONS_OK(query);
    }
}
