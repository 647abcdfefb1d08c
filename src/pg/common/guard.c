#include "pg/common/guard.h"

#include "access/xact.h"
#include "utils/resowner.h"

#define MAX_TRIES 5

ErrorData *attempt_anything(Work work, void *context)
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
    return error;
}

bool error_is_conflict(const ErrorData *error)
{
    return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
           error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
           error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE;
}

bool error_is_passing(const ErrorData *error)
{
    int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    return category == ERRCODE_OPERATOR_INTERVENTION ||
           category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_TRANSACTION_ROLLBACK ||
           error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

ErrorData *attempt(Work work, void *context)
{
    ErrorData *error = attempt_anything(work, context);
    if (error && error_is_passing(error))
        ReThrowError(error);
    return error;
}

void retry_serialization_failures(Work work, void *context)
{
    for (int tries = 1;; tries++) {
        ErrorData *error = attempt_anything(work, context);
        if (!error)
            return;
        if (error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE || IsolationUsesXactSnapshot() ||
            tries == MAX_TRIES)
            ReThrowError(error);
    }
}
