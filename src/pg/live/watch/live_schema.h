/*
 * No ordinary role has the CREATE privilege on schema predrel_live, since EXPLAIN ANALYZE could use
 * it unseen by any event trigger. But PostgreSQL asks for it when the owner of a live table adds an
 * index, so it is lent for the length of such a command.
 */
#pragma once

#include "pg/common/compat.h"

void live_schema_begin_command(const Node *statement);
void live_schema_end_command(const Node *statement);
