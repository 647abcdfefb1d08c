/*
 * A rebuild is a repair of each key. It begins from the key's checkpoint at the start of the
 * history, or from nothing if the spec is another. It touches no episode whose rows may be gone.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* `past` is the key's stored state, or else the template. It can be NULL. */
void rebuild_key(Applier *applier, const bytea *past);
/* Deals with the live rows of a key that has neither a state nor a row. `label` is a text, or 0. */
void rebuild_vanished_key(Applier *applier, Datum label);
