/*
 * A spec fixes its search path, time zone and date style. Some other settings can change an
 * expression's value too, so a monitor pins those as they are in the session that starts it.
 */
#pragma once

#include "pg/common/host.h"

/* Takes what predrel._session_settings gave, and returns its names and values in turn. */
List *pinned_settings_read(Datum stored);
