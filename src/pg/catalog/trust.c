#include "pg/catalog/trust.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "pg/common/extension.h"
#include "pg/types/datums.h"

Distrust current_distrust;

static needs_fmgr_hook_type next_lookup_hook;
static object_access_hook_type next_access_hook;

/* The role is InvalidOid for all roles. */
static bool is_listed(Oid role, Oid owner)
{
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(role));
    ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(owner));
    Relation table = table_open(extension_relation("trusted_owner"), AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, lengthof(keys), keys);
    const bool is_found = systable_getnext(scan) != NULL;
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return is_found;
}

/* Superusers have the privileges of every role. */
bool trust_is_given(Oid owner)
{
    return has_privs_of_role(owner, GetUserId()) ||
           has_privs_of_role(owner, ROLE_PG_DATABASE_OWNER) || is_listed(GetUserId(), owner) ||
           is_listed(InvalidOid, owner);
}

static bool is_checking(void)
{
    return OidIsValid(current_distrust.caller) && current_distrust.caller == GetUserId();
}

static void refuse(const char *detail, const char *owner)
{
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("spec \"%s\" would run code of role %s with your rights", current_distrust.spec,
                   owner),
            errdetail("%s", detail),
            errhint("If you trust that role, call predrel.trust(%s).", quote_literal_cstr(owner)));
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/*
 * Of PostgreSQL's and predrel's stable functions, those that run a query given as an argument are
 * not parallel safe. The ones that a spec's view calls check their own spec in turn.
 */
static bool changes_nothing(const FormData_pg_proc *function)
{
    static const char *const harmless[] = {"clock_timestamp", "random", "detect", "episodes",
                                           "intervals",       "_slot",  "_field", NULL};
    if (function->oid >= FirstNormalObjectId &&
        function->pronamespace != get_namespace_oid("predrel", false))
        return function->provolatile != PROVOLATILE_VOLATILE;
    return function->provolatile == PROVOLATILE_IMMUTABLE ||
           (function->provolatile == PROVOLATILE_STABLE &&
            function->proparallel == PROPARALLEL_SAFE) ||
           is_one_of(NameStr(function->proname), harmless);
}

static void check_function(Oid oid, bool must_change_nothing)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(oid));
    if (!row)
        return;
    const FormData_pg_proc *function = (Form_pg_proc)GETSTRUCT(row);
    if (!trust_is_given(function->proowner))
        refuse(psprintf("It calls that role's function %s.", format_procedure(oid)),
               GetUserNameFromId(function->proowner, false));
    if (must_change_nothing && !changes_nothing(function))
        refuse(
            psprintf("It calls %s, which can do more than compute a value.", format_procedure(oid)),
            current_distrust.owner);
    ReleaseSysCache(row);
}

/* PostgreSQL asks this before it inlines or calls any function that is not built in. */
static bool check_lookup(Oid function)
{
    if (is_checking())
        check_function(function, false);
    return next_lookup_hook && next_lookup_hook(function);
}

/* PostgreSQL reports each function of an expression that it prepares, built in or not. */
static void check_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
    if (access == OAT_FUNCTION_EXECUTE && is_checking())
        check_function(object, !current_distrust.runs_own_sql);
    if (next_access_hook)
        next_access_hook(access, catalog, object, part, argument);
}

void trust_withhold(const char *spec, const char *owner)
{
    static bool has_hooks = false;
    if (!has_hooks) {
        next_lookup_hook = needs_fmgr_hook;
        needs_fmgr_hook = check_lookup;
        next_access_hook = object_access_hook;
        object_access_hook = check_access;
        has_hooks = true;
    }
    current_distrust = (Distrust){.caller = GetUserId(), .spec = spec, .owner = owner};
}

void trust_own_sql(void (*work)(void *context), void *context)
{
    const Distrust outer = current_distrust;
    current_distrust.runs_own_sql = true;
    PG_TRY();
    {
        work(context);
    }
    PG_FINALLY();
    {
        current_distrust = outer;
    }
    PG_END_TRY();
}

static bool check_call(Oid function, void *unused)
{
    check_function(function, true);
    return false;
}

/* The planner calls a range type's function from its cache of types, which no hook sees. */
static void check_range_type(Oid type)
{
    type = getBaseType(type);
    type = type_is_multirange(type) ? get_multirange_range(type) : type;
    HeapTuple row = SearchSysCache1(RANGETYPE, ObjectIdGetDatum(type));
    if (!row)
        return;
    const Oid difference = ((Form_pg_range)GETSTRUCT(row))->rngsubdiff;
    ReleaseSysCache(row);
    check_function(difference, true);
}

static bool check_calls(Node *node, void *unused)
{
    if (!node)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, check_calls, NULL, 0);
    const ListCell *operand;
    foreach (operand, IsA(node, OpExpr)              ? ((OpExpr *)node)->args
                      : IsA(node, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *)node)->args
                                                     : NIL)
        check_range_type(exprType(lfirst(operand)));
    check_functions_in_node(node, check_call, NULL);
    return expression_tree_walker(node, check_calls, NULL);
}

void trust_check_expression(Node *expression)
{
    if (!is_checking())
        return;
    if (checkExprHasSubLink(expression))
        refuse("It has a subquery.", current_distrust.owner);
    check_calls(expression, NULL);
}

bool trust_allows_cast_from_text(Oid type)
{
    Oid function = InvalidOid;
    find_coercion_pathway(type, TEXTOID, COERCION_EXPLICIT, &function);
    HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    const bool is_trusted = row && trust_is_given(((Form_pg_type)GETSTRUCT(row))->typowner);
    if (row)
        ReleaseSysCache(row);
    return is_trusted || (type_is_enum(type) && !OidIsValid(function));
}

void trust_check_query(Query *query)
{
    if (is_checking())
        check_calls((Node *)query, NULL);
}

SQL_EXPRESSION(predrel_trusts, Bool, trust_is_given(PG_GETARG_OID(0)))
