/* A real or a numeric as the decimal that it prints as, in the form of core/base/decimal.h. */
#pragma once

#include "pg/common/host.h"

double decimal_of_real(float real);
/* Returns false unless the numeric has at most 15 digits and an ordinary size. */
bool decimal_of_short_numeric(Datum numeric, double *decimal);
double decimal_of_numeric(Datum numeric);
/* The numeric that the double prints as. */
Datum numeric_of_double(double number);
Datum numeric_of_decimal(double decimal);
/* An error callback, for code that runs users' casts on the values of sensors. */
void suggest_number_function(void *unused);
