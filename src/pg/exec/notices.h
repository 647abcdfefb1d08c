/* What a detection tells its user beside the solutions. */
#pragma once

#include "pg/exec/key_cursor.h"

/* A WARNING, and true, if the pattern can never hold. */
bool warn_of_clash(const PatternPlan *plan);
/* After the run: what the user should know about the rows and the answer. */
void give_notices(const KeyCursor *cursor);
