/* The cuts of a window go to a shard of Citus in the definition, as fields of each process. */
#pragma once

#include "pg/scan/selection.h"

/* A list with an object for each process. */
Datum cuts_as_json(const Spec *spec, const Selection *selection);
/* On a shard. `as_of` is the upper cut of a process that has no such fields. */
Cut cut_of_process(const Spec *spec, int process, Moment as_of);
