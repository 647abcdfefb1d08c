/* Runs the driver for one key after another, on one load of rows, and stores their states. */
#pragma once

#include "pg/live/repair/applier.h"

/* Feeds the rows to their keys. With all locked, the others get shared rows and the advance. */
void applier_visit_keys(Applier *applier);
/* Afterwards: brings up to `most` keys that are due up to their presents, and counts them. */
int64 applier_visit_due_keys(Applier *applier, int64 most);
/* Afterwards: clears the key's open episodes, and stops its time until its next row. Returns false
 * if there is no such key. */
bool applier_retire_key(Applier *applier, const char *identity);
