/*
 * A monitor keeps a copy of its attributes in predrel._asset, with a row for each key and one for
 * the shared values. So a commit reads no other source, and a change shows as a difference.
 */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/scan/attributes.h"

typedef struct AssetChange {
    const char *identity;
    const char *label; /* This is NULL for the shared values. */
    const char *old_group;
    const char *new_group;
} AssetChange;

/* Returns the texts as an Asset has them. They are all NULL for a key without a row. */
const char **asset_copy_find(const Monitor *monitor, OwnTable *table, const char *identity);
/* Makes the copy equal to the attributes, and returns the AssetChanges. All keys must be locked. */
List *asset_copy_update(const Monitor *monitor, const Attributes *attributes);
