/* Finds the extension's own objects, wherever it was installed. */
#pragma once

#include "pg/common/compat.h"

/* intervalts or allen. */
Oid extension_type(const char *name);
/* One in schema predrel whose name no other has. */
Oid extension_function(const char *name);
Oid extension_verdict(void);
/* The role that may write the internal tables. */
Oid extension_owner(void);
/* A table, index or sequence in schema predrel. */
Oid extension_relation(const char *name);
/* False while the library runs under the script of 1.0.0, before ALTER EXTENSION UPDATE. */
bool extension_is_updated(void);
/* Whether this session is loading a dump, with the right to load the internal tables too. */
bool extension_is_being_restored(void);
