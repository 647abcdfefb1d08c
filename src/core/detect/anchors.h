/* The second stage: the intervals from which a search is worth starting. */
#pragma once

#include "core/detect/stage.h"

typedef struct Anchors {
    const Entry *next;
    const Entry *end;
} Anchors;

/* The entries of a slot that end at `next_end` or later, and may complete a solution. */
Anchors anchors_of_slot(const Detector *detector, const Branch *branch, int slot);
