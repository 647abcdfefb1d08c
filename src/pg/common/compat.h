/* Includes postgres.h, and holds every test of its version. Shims follow the newest API. */
#pragma once

#include "postgres.h"

#include "executor/executor.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datetime.h"
#include "utils/float.h"

#if PG_VERSION_NUM < 150000
#error "predrel needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#include "varatt.h"

#define ALL_SETTINGS(count) get_guc_variables(count)
#define QUERY_SET_PERMISSIONS(query, pstate) ((query)->rteperminfos = (pstate)->p_rteperminfos)
#define QUERY_PERMISSIONS_OK(query)                                                                \
    ExecCheckPermissions((query)->rtable, (query)->rteperminfos, true)
#define RANGE_MAKE(cache, lower, upper) make_range(cache, lower, upper, false, NULL)
#define DECODE_DATE_TIME(...) DecodeDateTime(__VA_ARGS__, &(DateTimeErrorExtra){0})
#define FUNCTION_ACCESS(oid, role) object_aclcheck(ProcedureRelationId, oid, role, ACL_EXECUTE)
#define SCHEMA_ACCESS(oid, role, mode) object_aclcheck(NamespaceRelationId, oid, role, mode)
#define OWNS_RELATION(oid, role) object_ownercheck(RelationRelationId, oid, role)
#define TUPLES_RETURNED(relation) ((relation)->pgstat_info->counts.tuples_returned)
#define TRIGGER_FIRE_ALWAYS(relation, name)                                                        \
    EnableDisableTrigger(relation, name, InvalidOid, TRIGGER_FIRES_ALWAYS, false, false, NoLock)

static inline bool float8_parse_softly(char *text, double *number)
{
    ErrorSaveContext errors = {T_ErrorSaveContext};
    *number = float8in_internal(text, NULL, "double precision", text, (Node *)&errors);
    return !errors.error_occurred;
}
#else
#define ALL_SETTINGS(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#define QUERY_SET_PERMISSIONS(query, pstate) ((void)0)
#define QUERY_PERMISSIONS_OK(query) ExecCheckRTPerms((query)->rtable, true)
#define RANGE_MAKE(cache, lower, upper) make_range(cache, lower, upper, false)
#define DECODE_DATE_TIME(...) DecodeDateTime(__VA_ARGS__)
#define FUNCTION_ACCESS(oid, role) pg_proc_aclcheck(oid, role, ACL_EXECUTE)
#define SCHEMA_ACCESS(oid, role, mode) pg_namespace_aclcheck(oid, role, mode)
#define OWNS_RELATION(oid, role) pg_class_ownercheck(oid, role)
#define TUPLES_RETURNED(relation) ((relation)->pgstat_info->t_counts.t_tuples_returned)
#define TRIGGER_FIRE_ALWAYS(relation, name)                                                        \
    EnableDisableTrigger(relation, name, TRIGGER_FIRES_ALWAYS, false, NoLock)
#define member_can_set_role is_member_of_role
#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry

static inline bool float8_parse_softly(char *text, double *number)
{
    bool has_error = false;
    *number = float8in_internal_opt_error(text, NULL, "double precision", text, &has_error);
    return !has_error;
}

/* Before 16, every input error is thrown. */
#define errsave(context, ...)                                                                      \
    do {                                                                                           \
        (void)(context);                                                                           \
        ereport(ERROR, __VA_ARGS__);                                                               \
    } while (0)

static inline bool DirectInputFunctionCallSafe(PGFunction function, char *text, Oid parameter,
                                               int32 typmod, fmNodePtr context, Datum *result)
{
    *result = DirectFunctionCall3(function, CStringGetDatum(text), ObjectIdGetDatum(parameter),
                                  Int32GetDatum(typmod));
    return true;
}
#endif

#if PG_VERSION_NUM >= 170000
#define INTERVAL_IS_FINITE(interval) (!INTERVAL_NOT_FINITE(interval))
#define IS_SET_EXPRESSION(subtype) ((subtype) == AT_SetExpression)
#define HAS_TRANSACTION_TIMEOUT true
#define HAS_PARALLEL_SUBTRANSACTIONS true
#else
#define INTERVAL_IS_FINITE(interval) true
#define IS_SET_EXPRESSION(subtype) false
#define HAS_TRANSACTION_TIMEOUT false
#define HAS_PARALLEL_SUBTRANSACTIONS false
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "rewrite/rewriteHandler.h"
#define PATH_INHERIT_DISABLED(path, a, b)                                                          \
    ((path)->disabled_nodes = (a)->disabled_nodes + (b)->disabled_nodes)
#define EXECUTOR_RUN(query) ExecutorRun(query, ForwardScanDirection, 0)
#define EXPAND_VIRTUAL_COLUMNS(node, relation) expand_generated_columns_in_expr(node, relation, 1)
#else
#define EXECUTOR_RUN(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define EXPAND_VIRTUAL_COLUMNS(node, relation) (node)
#define PATH_INHERIT_DISABLED(path, a, b) ((void)0)
#define get_op_index_interpretation get_op_btree_interpretation
#endif
