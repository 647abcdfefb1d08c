/* Draws the intervals and solutions of a spec. */
#pragma once

#include "pg/catalog/spec.h"

#include "utils/array.h"

/* An infinite bound is taken from the intervals. `keys` can be NULL. */
char *timeline_draw(const Spec *spec, Moment since, Moment until, ArrayType *keys, bool is_svg);
