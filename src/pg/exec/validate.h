#pragma once

#include "pg/scan/binding.h"

/* Raises every error that detection would raise before its first row, and one for a clash. */
const Binding *spec_validate(const Spec *spec);
