/* Runs work in a subtransaction. One that writes no table takes no transaction id. */
#pragma once

#include "pg/common/compat.h"

typedef void (*Work)(void *context);

/* Returns its error, or NULL. The caller should throw again one that is passing. */
ErrorData *attempt_anything(Work work, void *context);
/* Whether another transaction was in the way. */
bool error_is_conflict(const ErrorData *error);
/* A cancel, a conflict, a lack of resources: whatever a second try could cure. */
bool error_is_passing(const ErrorData *error);
/* Returns its error, or NULL. One that is passing is not caught. */
ErrorData *attempt(Work work, void *context);
/* Under READ COMMITTED, it runs again after a serialization failure, a few times. */
void retry_serialization_failures(Work work, void *context);
