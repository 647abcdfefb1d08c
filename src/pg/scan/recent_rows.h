/* Asks the sources whether their log is current, where no scan has shown that. */
#pragma once

#include "pg/scan/binding.h"

bool sources_have_recent_row(const Binding *binding, Moment now);
