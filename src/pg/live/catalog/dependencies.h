/* What a spec's answer depends on, beside its rows. */
#pragma once

#include "pg/scan/binding.h"

/* Lists of OIDs, without PostgreSQL's own objects. A type brings the types that it is made of. */
typedef struct Dependencies {
    List *types;
    List *stored_types; /* those of keys and ids */
    List *functions;
} Dependencies;

Dependencies dependencies_of(const Binding *binding);
bool source_uses_column(const Binding *binding, const Source *source, const char *name);
