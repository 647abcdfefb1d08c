/* What a query says about stamps that can't be right, or that are ambiguous. */
#pragma once

#include "pg/catalog/spec.h"
#include "pg/scan/stamp_summary.h"

/* Raises an error for a local time that does not exist, and for a time past the year 9999. */
void refuse_odd_stamps(const Spec *spec, const StampSummary *stamps);
void warn_of_repeated_times(const Spec *spec, const StampSummary *stamps);
