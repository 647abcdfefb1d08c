/* Reads the values of a spec's attributes from their sources. */
#pragma once

#include "pg/rows/id_store.h"
#include "pg/scan/binding.h"

/* What the attributes say of one key, or of all keys. */
typedef struct Asset {
    Datum key;
    /* These are the values as text, by process. One more, at the end, names the key's group. */
    const char **texts;
    SlotSet listed;   /* These attributes have a row for it. */
    SlotSet repeated; /* These have several. */
} Asset;

typedef struct Attributes {
    const Binding *binding;
    Asset shared;
    Asset unlisted;      /* This stands for a key that has no row. */
    VECTOR(Asset) keyed; /* These are in the order of their keys. */
} Attributes;

/* It reads under the active snapshot. */
Attributes *attributes_read(const Binding *binding);
/* Raises an error if some key has two rows. */
void attributes_require_unique(const Attributes *attributes);
const Asset *attributes_find(const Attributes *attributes, Datum key);
/* Turns the texts of a key and the shared ones into the values that a flow takes, by process. */
void attributes_convert(const Spec *spec, const char *const *own, const char *const *shared,
                        IdStore *ids, Scalar *values);

static inline int asset_text_count(const Spec *spec)
{
    return spec_process_count(spec) + 1;
}

/* Returns NULL for the group of the keys that have no other. */
static inline const char *asset_group(const Spec *spec, const char *const *texts)
{
    return texts[spec_process_count(spec)];
}
