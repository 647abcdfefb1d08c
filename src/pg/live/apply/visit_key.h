/* Loads one key's state, feeds or repairs it, and stores it again. */
#pragma once

#include "pg/live/repair/applier.h"

/*
 * The reader has the key's rows of `processes`. `texts` has its attributes, or is NULL to look them
 * up. Returns false if an error has left the state as it was.
 */
bool applier_visit(Applier *applier, KeyState *state, SlotSet processes, const char *const *texts);
/* Returns the texts of a key's attributes, in the current memory. */
const char **applier_find_attributes(Applier *applier, const char *identity);
/* New keys begin as copies of this state, as it was stored. */
void applier_take_template(Applier *applier, const KeyState *state);
/* Returns the identity and the label of the reader's key. */
KeyState applier_current_key(const Applier *applier);
