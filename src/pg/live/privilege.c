/* Runs a monitor's code as its owner, and keeps that code's errors from the writer. */
#include "pg/live/monitor.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "pg/extension.h"

Caller become_role(Oid role, const Spec *spec)
{
    Caller caller;
    GetUserIdAndSecContext(&caller.user, &caller.security);
    SetUserIdAndSecContext(role, caller.security | SECURITY_RESTRICTED_OPERATION |
                                     SECURITY_LOCAL_USERID_CHANGE);
    caller.level = spec ? spec_enter(spec) : NewGUCNestLevel();
    return caller;
}

void become_caller(Caller caller)
{
    /* Not as a commit: that would keep what the owner's code has SET. */
    AtEOXact_GUC(false, caller.level);
    SetUserIdAndSecContext(caller.user, caller.security);
}

static bool is_passing(int code)
{
    int category = ERRCODE_TO_CATEGORY(code);
    return category == ERRCODE_OPERATOR_INTERVENTION ||
           category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_TRANSACTION_ROLLBACK ||
           code == ERRCODE_LOCK_NOT_AVAILABLE;
}

ErrorData *attempt(void (*work)(void *context), void *context)
{
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(memory);
    PG_TRY();
    {
        work(context);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    if (error && is_passing(error->sqlerrcode))
        ReThrowError(error);
    return error;
}

Datum call_as_extension(const char *sql, int count, Oid *types, Datum *values, const char *nulls)
{
    bool is_null;
    Caller caller = become_role(extension_owner(), NULL);
    SPI_connect();
    SPI_execute_with_args(sql, count, types, values, nulls, false, 0);
    Datum result = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
    SPI_finish();
    become_caller(caller);
    CommandCounterIncrement();
    return result;
}
