/* Runs the driver for one key after another, on one load of rows, and stores their states. */
#pragma once

#include "pg/monitor/applier.h"

/* Feeds the rows to their keys. With all locked, the others get shared rows and the advance. */
void applier_visit_keys(Applier *applier);
