/*
 * PostgreSQL has room for ten listeners to changes of relations, and ends the session at the
 * eleventh. Citus takes most of them, so all of predrel's share one.
 */
#pragma once

#include "pg/common/compat.h"

#include "utils/inval.h"

/* A listener that is there already is not added again. */
void listen_for_relations(RelcacheCallbackFunction listener);
