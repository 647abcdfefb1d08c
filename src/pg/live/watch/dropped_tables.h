/* TRUNCATE, and partitions that are dropped or detached. They are retention only before the
 * history. */
#pragma once

#include "pg/common/compat.h"

/* Before the command. */
void purges_note_command(const Node *statement);
/* After it. A partition inherits no trigger for TRUNCATE. */
void purges_guard_new_partitions(const Node *statement);
