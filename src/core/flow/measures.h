/* Measures the drafts of a process while their inputs go by. */
#pragma once

#include "core/flow/draft.h"

/* Gives a draft its payload as soon as that is final, or can only stay provisional. */
void measures_run(Steps *steps);
void measures_free(const Steps *steps, Draft *draft);
