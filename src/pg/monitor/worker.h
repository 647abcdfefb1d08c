/* The background worker: one for each database, which drains queues and advances by the clock. */
#pragma once

#include "pg/common/host.h"

/* Unless one is running. Returns its process id. */
int worker_start(Duration pause);
