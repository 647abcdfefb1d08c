/* Decides at the commit which monitors need which of the held rows. The others sleep through them.
 */
#pragma once

#include "pg/live/apply/held_rows.h"

/* Takes what held_rows_close has returned. It locks the records of the keys, and lists handovers.
 */
void skipping_decide(void *tables);
