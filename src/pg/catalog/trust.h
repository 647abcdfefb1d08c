/*
 * A spec is code, and a query runs it with the caller's rights. So unless the caller trusts the
 * spec's owner, the spec may call only harmless functions: those of trusted roles that change
 * nothing. Code can hide in a view, a policy, a domain or an index too, so the check is made by two
 * hooks that PostgreSQL calls for every function that it is about to run.
 */
#pragma once

#include "pg/common/compat.h"

/* The check that is in force. A zeroed one checks nothing. */
typedef struct Distrust {
    Oid caller;
    const char *spec;
    const char *owner;
    bool runs_own_sql; /* predrel's own queries may call any function of a trusted role */
} Distrust;

extern Distrust current_distrust;

/* Whether the current role lets the code of `owner` run with its rights. */
bool trust_is_given(Oid owner);
/* The caller puts `current_distrust` back when the spec's work is done. */
void trust_withhold(const char *spec, const char *owner);
/* Runs predrel's own SQL, which must evaluate nothing of the spec's. */
void trust_own_sql(void (*work)(void *context), void *context);
/* Checks a spec's expression before it can be simplified, or sent to another server. */
void trust_check_expression(Node *expression);
/* The same for a query on a source, with its views and policies. */
void trust_check_query(Query *query);
/* For a view: false if the type's owner is not trusted, and could ever have the cast run its code.
 */
bool trust_allows_cast_from_text(Oid type);
