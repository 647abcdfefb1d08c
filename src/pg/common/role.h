/* The only place that changes role. It never does so without replacing the search path. */
#pragma once

#include "pg/common/compat.h"

/* Nothing that an ordinary role can create is found on it before what PostgreSQL has. */
#define SAFE_SEARCH_PATH "pg_catalog, pg_temp"

typedef struct Caller {
    Oid user;
    int security;
    int level;
} Caller;

/* Until become_caller, or the end of the (sub)transaction. The path must be that role's own choice,
 * or the safe one. */
Caller become_role(Oid role, const char *search_path);
/* Also undoes the settings made since. */
void become_caller(Caller caller);
/* Runs our own SQL as the extension's owner. Its result, if it has one, must be passed by value. */
Datum call_as_extension(const char *sql, int count, Oid *types, Datum *values, const char *nulls);
/* Whether the user who sent the current command may see what belongs to `owner`. */
bool client_may_see(Oid owner);
