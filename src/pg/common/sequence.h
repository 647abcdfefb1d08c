/* Numbers from a sequence, within a user's transaction. */
#pragma once

#include "pg/common/compat.h"

/* The current role needs UPDATE on it. */
int64 sequence_next(Oid sequence_id);
