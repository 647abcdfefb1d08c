/* What the session does for logical replication. PostgreSQL's headers for that clash with the
 * core's. */
#pragma once

#include "pg/common/compat.h"

bool subscription_is_applying(void);
/* Whether the session applies a subscription that prepares transactions. */
bool subscription_has_two_phases(void);
/* Whether the session applies a subscription that has this table of the extension. */
bool subscription_has_own_table(const char *name);
