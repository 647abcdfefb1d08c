/* Finds the extension's own objects, wherever it was installed. */
#pragma once

#include "pg/common/compat.h"

/* The same as default_version in predrel.control. */
#define PREDREL_VERSION "2.0.0"
#define UPDATE_HINT "Have a superuser run ALTER EXTENSION predrel UPDATE in this database."

/* intervalts or allen. */
Oid extension_type(const char *name);
/* One in schema predrel whose name no other has. */
Oid extension_function(const char *name);
Oid extension_verdict(void);
/* The role that may write the internal tables. */
Oid extension_owner(void);
/* A table, index or sequence in schema predrel. */
Oid extension_relation(const char *name);
/*
 * False from the installation of this library until ALTER EXTENSION UPDATE. Meanwhile types and
 * operators work, monitors only queue their rows, and all other functions say what to run.
 */
bool extension_is_current(void);
void extension_require_current(void);
/* Whether this session is loading a dump, with the right to load the internal tables too. */
bool extension_is_being_restored(void);
