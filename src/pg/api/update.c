/* The parts of the update from 1.1.0 that SQL cannot do. */
#include "pg/scan/binding.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "pg/common/guard.h"
#include "pg/live/admin/routes.h"
#include "pg/types/datums.h"

static void add_change(StringInfo changes, bool applies, const char *change)
{
    if (applies && !strstr(changes->data, change))
        appendStringInfo(changes, "%s%s", changes->len > 0 ? "; " : "", change);
}

static void list_changes_of_formulas(StringInfo changes, const FlowPlan *flow)
{
    FOR_EACH (node, flow->nodes) {
        bool has_extreme = node->kind == FLOW_WINDOW && aggregate_is_extreme(node->aggregate);
        FOR_EACH (input, node->inputs)
            has_extreme |= aggregate_is_extreme(input->aggregate);
        add_change(changes, has_extreme, "min and max count the value in force at the start");
        add_change(changes, node->kind == FLOW_RISE,
                   "increase allows for jitter and dropouts, and looks back past its start");
        add_change(changes, node->surely_kept || node->surely_dropped,
                   "keep_if is decided before an interval ends");
        add_change(changes, node->type || node->is_decimal, "a signal keeps its type");
    }
}

static void list_changes_of_sources(StringInfo changes, const Binding *binding)
{
    FOR_SLOTS (process, binding_processes(binding)) {
        Node *value = binding->as_written[process][ROLE_VALUE];
        add_change(changes, value && exprType(value) == FLOAT4OID,
                   "a real counts as the decimal that it prints as");
        add_change(changes, binding->expressions[process][ROLE_IS_NAN],
                   "a reading of NaN is unknown");
        add_change(changes, binding->ids[process] && binding->ids[process]->is_hidden,
                   "the primary key decides between rows with one time");
    }
}

/* Returns how the spec's meaning differs from that in 1.1.0, or an empty text. */
SQL_FUNCTION(predrel_changes_of_meaning)
{
    const Oid owner = PG_GETARG_OID(1);
    StringInfoData changes;
    initStringInfo(&changes);
    Caller caller = become_role(owner, SAFE_SEARCH_PATH);
    const Spec *spec = spec_load(PG_GETARG_STRING(0));
    become_caller(caller);
    add_change(&changes, spec->pattern->expression && !spec->pattern->text,
               "its slots are alternatives");
    if (spec->flow)
        list_changes_of_formulas(&changes, spec->flow);
    caller = spec_become_owner(spec, owner);
    list_changes_of_sources(&changes, binding_new(spec));
    become_caller(caller);
    PG_RETURN_TEXT_P(cstring_to_text(changes.data));
}

SQL_FUNCTION(predrel_store_routes)
{
    const Monitor *monitor = monitor_find(PG_GETARG_STRING(0));
    if (!monitor->fault)
        routes_store(monitor);
    PG_RETURN_VOID();
}

static void run_and_unlock(void *command)
{
    SPI_connect();
    spi_check(SPI_execute(command, false, 0));
    SPI_finish();
    LockReleaseCurrentOwner(NULL, 0);
    /* The subtransaction releases this one itself. */
    if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
        XactLockTableInsert(GetCurrentTransactionId());
}

/*
 * Runs a command, and keeps none of its locks, since the server has room for only about one lock
 * for each of 5,000 monitors. The caller must hold the strongest lock on each table that it
 * changes.
 */
SQL_FUNCTION(predrel_run_and_unlock)
{
    ErrorData *error = attempt_anything(run_and_unlock, PG_GETARG_STRING(0));
    if (error)
        ReThrowError(error);
    PG_RETURN_VOID();
}
