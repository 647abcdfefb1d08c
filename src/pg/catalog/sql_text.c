#include "pg/catalog/sql_text.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/catalog/trust.h"

const char *const role_names[ROLE_COUNT] = {
    "stamp", "finish", "filter", "holds", "releases", "key", "id", "value", "the test for NaN"};

static void name_subject(void *context)
{
    const Subject *subject = context;
    errors_point_into(subject->text);
    if (geterrcode() == ERRCODE_WINDOWING_ERROR ||
        (geterrcode() == ERRCODE_WRONG_OBJECT_TYPE && strstr(host_fold_case(subject->text), "lag")))
        errhint("An expression sees one row. To compare a reading with the one before, give the "
                "process a value, and use prev() in a formula.");
    errcontext("%s", subject->what);
}

void subject_enter(Subject *subject)
{
    subject->callback = (ErrorContextCallback){error_context_stack, name_subject, subject};
    error_context_stack = &subject->callback;
}

void subject_leave(const Subject *subject)
{
    error_context_stack = subject->callback.previous;
}

/* Programmers' comparisons, of which PostgreSQL would say only that it lacks such an operator. */
static bool refuse_foreign_operators(Node *node, void *text)
{
    const A_Expr *operation = (const A_Expr *)node;
    const char *sign = node && IsA(node, A_Expr) ? strVal(llast(operation->name)) : "";
    if ((strncmp(sign, "==", strlen("==")) == 0 || strcmp(sign, "!==") == 0) &&
        !OpernameGetCandidates(operation->name, 'b', true))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION), errmsg("SQL has no operator %s", sign),
                errhint("Write = to test for equality, and <> for inequality."),
                errposition(pg_mbstrlen_with_len(text, operation->location) + 1));
    return node && !IsA(node, SubLink) &&
           raw_expression_tree_walker(node, refuse_foreign_operators, text);
}

static void suggest_quotes(void *text)
{
    if (geterrcode() == ERRCODE_SYNTAX_ERROR)
        errhint(*(const char *)text == '['
                    ? "For a key of several columns, write ROW(a, b)."
                    : "A name with a dot, a hyphen or a blank in it needs double quotes. A "
                      "duration needs single quotes, as in '5 min'.");
}

Node *sql_parse_raw(const char *text)
{
    ErrorContextCallback callback = {error_context_stack, suggest_quotes, unconstify(char *, text)};
    /* The parser leaves far more than its result, and a compiled monitor would keep it all. */
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel parser", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    /* The parser would say that it cuts long names short, but formulas take them whole. */
    const int level = NewGUCNestLevel();
    if (strlen(text) >= NAMEDATALEN && client_min_messages < WARNING)
        setting_override("client_min_messages", "warning");
    error_context_stack = &callback;
    const SelectStmt *select =
        (const SelectStmt *)linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt;
    error_context_stack = callback.previous;
    AtEOXact_GUC(true, level);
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
    refuse_foreign_operators(target->val, unconstify(char *, text));
    MemoryContextSwitchTo(caller);
    Node *expression = copyObjectImpl(target->val);
    MemoryContextDelete(scratch);
    return expression;
}

static ParseNamespaceItem *add_relation(ParseState *parser, const Origin *origin)
{
    Relation relation = relation_open(origin->relation, AccessShareLock);
    char kind = relation->rd_rel->relkind;
    if (!RELKIND_HAS_TABLE_AM(kind) && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
        kind != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" cannot be a source", RelationGetRelationName(relation)),
                errhint("A source is a table, a view or a foreign table."));
    ParseNamespaceItem *item = addRangeTableEntryForRelation(
        parser, relation, AccessShareLock, origin->alias ? makeAlias(origin->alias, NIL) : NULL,
        true, true);
    relation_close(relation, NoLock);
    return item;
}

ParseState *source_parser(const Spec *spec, int process)
{
    ParseState *parser = make_parsestate(NULL);
    addNSItemToQuery(parser,
                     spec->query
                         ? addRangeTableEntryForSubquery(parser, copyObject(spec->query),
                                                         makeAlias("query", NIL), false, true)
                         : add_relation(parser, &spec->origins[process]),
                     true, true, true);
    return parser;
}

Node *sql_parse(ParseState *parser, const char *text)
{
    parser->p_sourcetext = text;
    Node *expression = transformExpr(parser, sql_parse_raw(text), EXPR_KIND_WHERE);
    trust_check_expression(expression);
    return expression;
}

Node *source_expression(const Spec *spec, int process, Role role)
{
    ParseState *parser = source_parser(spec, process);
    Subject subject = {
        psprintf("%s of process \"%s\"", role_names[role], spec_process(spec, process)->name),
        spec->origins[process].expressions[role]};
    subject_enter(&subject);
    Node *expression = sql_parse(parser, subject.text);
    assign_expr_collations(parser, expression);
    subject_leave(&subject);
    return expression;
}

Node *sql_cast(ParseState *parser, Node *expression, Oid type, CoercionContext context)
{
    return coerce_to_target_type(parser, expression, exprType(expression), type, -1, context,
                                 COERCE_IMPLICIT_CAST, -1);
}

Oid key_type_for(Oid type)
{
    type = getBaseType(type);
    return type == UNKNOWNOID || type == VARCHAROID ? TEXTOID : type;
}

bool expression_is_parallel_safe(Node *expression)
{
    Query query = {.type = T_Query, .limitCount = expression};
    return max_parallel_hazard(&query) == PROPARALLEL_SAFE;
}

static bool finds_special_column(Node *node, void *unused)
{
    if (node && IsA(node, Var))
        return ((Var *)node)->varattno <= 0;
    return expression_tree_walker(node, finds_special_column, NULL);
}

bool reads_more_than_columns(Node *expression)
{
    return finds_special_column(expression, NULL);
}

Node *sql_only_where(Node *condition, Node *value)
{
    CaseWhen *branch = makeNode(CaseWhen);
    CaseExpr *choice = makeNode(CaseExpr);
    *branch = (CaseWhen){branch->xpr, (Expr *)condition, (Expr *)value, -1};
    choice->casetype = exprType(value);
    choice->casecollid = exprCollation(value);
    choice->args = list_make1(branch);
    choice->defresult = (Expr *)makeNullConst(choice->casetype, -1, choice->casecollid);
    choice->location = -1;
    return (Node *)choice;
}

const Var *sql_as_column(const Node *expression)
{
    while (expression && IsA(expression, RelabelType))
        expression = (const Node *)((const RelabelType *)expression)->arg;
    const Var *column = (const Var *)expression;
    return expression && IsA(expression, Var) && column->varattno > 0 ? column : NULL;
}
