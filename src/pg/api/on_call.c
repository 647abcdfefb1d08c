/* predrel.take_changes, take_all_changes, acknowledge and shelve. */
#include "pg/live/output/change_table.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/rls.h"

#include "pg/common/extension.h"
#include "pg/live/apply/buffers.h"
#include "pg/live/apply/commit.h"
#include "pg/live/output/change_log.h"
#include "pg/live/store/monitor_lock.h"
#include "pg/rows/key_identity.h"
#include "pg/types/arguments.h"

static bool has_waiting_changes(const MonitorRow *monitor)
{
    return DatumGetBool(call_as_extension(
        "SELECT EXISTS (SELECT FROM predrel._change WHERE monitor = $1 AND NOT is_taken)", 1,
        (Oid[]){INT4OID}, (Datum[]){Int32GetDatum(monitor->id)}, NULL));
}

/* Afterwards, the journal has what this transaction has changed in the live table. */
static const Monitor *monitor_with_changes(FunctionCallInfo fcinfo, const char *function,
                                           AclMode needed)
{
    const char *name = required_text(fcinfo, 0, "spec");
    extension_require_current();
    PreventCommandIfReadOnly(function);
    Monitor *monitor = monitor_hold(name, monitor_find);
    if (!monitor)
        spec_load_definition(name);
    if (!monitor || !(monitor->stored.keeps_changes ||
                      (needed == ACL_DELETE && has_waiting_changes(&monitor->stored))))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("no monitor keeps the changes of spec \"%s\"", name),
                errhint("Call predrel.maintain with changes => true."));
    if (!has_privs_of_role(GetUserId(), monitor->stored.owner) &&
        (monitor->fault ||
         pg_class_aclcheck(monitor->live.relation, GetUserId(), needed) != ACLCHECK_OK ||
         check_enable_rls(monitor->live.relation, InvalidOid, true) == RLS_ENABLED))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                needed == ACL_DELETE
                    ? errmsg("permission denied to take the changes of spec \"%s\"", name)
                    : errmsg("permission denied to call %s for spec \"%s\"", function, name),
                errhint("It needs the %s privilege on the live table, without row security.",
                        needed == ACL_DELETE ? "DELETE" : "UPDATE"));
    XactBuffer *buffer = xact_for(monitor);
    xact_require_idle(buffer);
    change_log_publish(buffer);
    return monitor;
}

static NullableDatum max_changes(FunctionCallInfo fcinfo, int n)
{
    if (!PG_ARGISNULL(n) && PG_GETARG_INT64(n) < 0)
        RAISE(FAULT_INVALID,
              psprintf("max_changes must not be negative: " INT64_FORMAT, PG_GETARG_INT64(n)),
              .hint = "Leave it out to take all.");
    return fcinfo->args[n];
}

SQL_FUNCTION(predrel_take_changes)
{
    const NullableDatum most = max_changes(fcinfo, 1);
    const Monitor *monitor = monitor_with_changes(fcinfo, "predrel.take_changes", ACL_DELETE);
    InitMaterializedSRF(fcinfo, 0);
    journal_take(&monitor->stored, most, fcinfo);
    return (Datum)0;
}

SQL_FUNCTION(predrel_take_all_changes)
{
    const NullableDatum most = max_changes(fcinfo, 0);
    ListCell *cell;
    extension_require_current();
    PreventCommandIfReadOnly("predrel.take_all_changes");
    foreach (cell, buffers_list()) {
        xact_require_idle(lfirst(cell));
        change_log_publish(lfirst(cell));
    }
    InitMaterializedSRF(fcinfo, 0);
    journal_take(NULL, most, fcinfo);
    return (Datum)0;
}

static Datum actor(void)
{
    return CStringGetTextDatum(GetUserNameFromId(GetUserId(), false));
}

SQL_FUNCTION(predrel_acknowledge)
{
    require_argument(fcinfo, 1, "solution_id");
    const Monitor *monitor = monitor_with_changes(fcinfo, "predrel.acknowledge", ACL_UPDATE);
    return call_as_extension("SELECT predrel._acknowledge($1, $2, $3, $4)", 4,
                             (Oid[]){INT4OID, INT8OID, TEXTOID, TEXTOID},
                             (Datum[]){Int32GetDatum(monitor->stored.id), PG_GETARG_DATUM(1),
                                       actor(), PG_GETARG_DATUM(2)},
                             PG_ARGISNULL(2) ? "   n" : NULL);
}

/* Returns the key as the live table writes it. */
static const char *label_of(const Monitor *monitor, const char *typed)
{
    if (monitor->fault || monitor->has_group_episodes)
        return typed;
    ValueType *type = monitor->binding->key;
    if (!type || !monitor->binding->keyed)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", monitor->stored.name),
              .hint = "Pass NULL for the key.");
    const Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    /* A column such as char(5) or numeric(3, 1) has its own way to write a value. */
    const Node *written =
        monitor->binding->as_written[__builtin_ctzll(monitor->binding->keyed)][ROLE_KEY];
    ValueType declared = *type;
    if (type->oid != RECORDOID && exprType(written) == type->oid)
        declared.typmod = exprTypmod(written);
    const Datum key = value_parse(&declared, typed);
    const char *label = value_print(type, key);
    OwnTable states = own_table_open(TABLE_STATE, AccessShareLock);
    TupleTableSlot *state =
        own_table_find(&states, (Datum[]){Int32GetDatum(monitor->stored.id),
                                          CStringGetTextDatum(key_identity(type, key, label))});
    bool is_null;
    if (state)
        label = TextDatumGetCString(slot_getattr(state, STATE_LABEL + 1, &is_null));
    else
        ereport(WARNING,
                errmsg("the monitor of spec \"%s\" has had no row for key \"%s\"",
                       monitor->stored.name, label),
                errhint("It is shelved all the same. Letter case and blanks count."));
    own_table_close(&states);
    become_caller(caller);
    return label;
}

SQL_FUNCTION(predrel_shelve)
{
    require_argument(fcinfo, 2, "until");
    const Monitor *monitor = monitor_with_changes(fcinfo, "predrel.shelve", ACL_UPDATE);
    const NullableDatum key =
        nullable_text(PG_ARGISNULL(1) ? NULL : label_of(monitor, PG_GETARG_STRING(1)));
    call_as_extension("SELECT predrel._shelve($1, $2, $3, $4, $5)", 5,
                      (Oid[]){INT4OID, TEXTOID, TIMESTAMPTZOID, TEXTOID, TEXTOID},
                      (Datum[]){Int32GetDatum(monitor->stored.id), key.value, PG_GETARG_DATUM(2),
                                actor(), PG_GETARG_DATUM(3)},
                      (char[]){' ', key.isnull ? 'n' : ' ', ' ', ' ', PG_ARGISNULL(3) ? 'n' : ' '});
    PG_RETURN_VOID();
}
