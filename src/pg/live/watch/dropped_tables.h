/* TRUNCATE, and partitions that are dropped or detached. They are retention if their rows are old.
 */
#pragma once

#include "pg/common/compat.h"

/* Before the command. */
void note_dropped_partitions(const Node *statement);
/* After it. A partition inherits no trigger for TRUNCATE. */
void guard_new_partitions(const Node *statement);
