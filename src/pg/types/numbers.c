#include "pg/types/numbers.h"

#include <float.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/float.h"

#include "core/base/decimal.h"
#include "core/base/typed_text.h"
#include "pg/types/datums.h"

/* From here on, neighbouring reals are more than 1 apart. */
#define LARGE_REAL 16777216.0

/* The stored form of a short numeric, which pg_upgrade depends on: see PostgreSQL's numeric.c. */
#define FORM_MASK 0xC000
#define SHORT_FORM 0x8000
#define IS_NEGATIVE 0x2000
#define WEIGHT_SIGN 0x0040
#define WEIGHT_MASK 0x003F
#define GROUP_BASE 10000
#define GROUP_DIGITS 4
#define MAX_GROUPS 4

/* To print and read a real takes ten times as long as to try its 6 to 9 digits. */
double decimal_of_real(float real)
{
    char printed[FLOAT_SHORTEST_DECIMAL_LEN];
    if (real == 0 || !isfinite(real))
        return real;
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG && fabsf(real) < LARGE_REAL; digits++) {
        const double scale = decimal_scale(real, digits);
        const double decimal = scale == 0 ? 0 : rint(real * scale) / scale;
        if ((float)decimal == real)
            return decimal;
        /* At a power of two, the shortest decimal need not be the nearest one. */
        if ((scalar_of_number(real).word << 12) == 0 || (scale == 0 && fabsf(real) < 1))
            break;
    }
    float_to_shortest_decimal_buf(real, printed);
    return DatumGetFloat8(DirectFunctionCall1(float8in, CStringGetDatum(printed)));
}

/* PostgreSQL's own cast goes through text, and takes longer than all else that a row costs. */
bool decimal_of_short_numeric(Datum numeric, double *decimal)
{
    const struct varlena *stored = (const struct varlena *)DatumGetPointer(numeric);
    uint16 words[1 + MAX_GROUPS];
    if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored) ||
        VARSIZE_ANY_EXHDR(stored) > sizeof(words))
        return false;
    const int groups = (int)(VARSIZE_ANY_EXHDR(stored) / sizeof(uint16)) - 1;
    int64 whole = 0;
    memcpy(words, VARDATA_ANY(stored), sizeof(uint16));
    for (int i = 1; i <= groups; i++) {
        memcpy(&words[i], VARDATA_ANY(stored) + i * sizeof(uint16), sizeof(uint16));
        whole = whole * GROUP_BASE + words[i];
    }
    const int weight = (words[0] & WEIGHT_MASK) - (words[0] & WEIGHT_SIGN);
    const int places = GROUP_DIGITS * (groups - 1 - weight);
    if ((words[0] & FORM_MASK) != SHORT_FORM || abs(places) > MAX_DECIMAL_PLACES ||
        (double)whole >= powers_of_ten[DECIMAL_DIGITS])
        return false;
    const double signed_whole = (double)(words[0] & IS_NEGATIVE ? -whole : whole);
    *decimal =
        places > 0 ? signed_whole / powers_of_ten[places] : signed_whole * powers_of_ten[-places];
    return true;
}

double decimal_of_numeric(Datum numeric)
{
    double decimal;
    if (decimal_of_short_numeric(numeric, &decimal))
        return decimal;
    Pointer whole = (Pointer)PG_DETOAST_DATUM(numeric);
    decimal = DatumGetFloat8(DirectFunctionCall1(numeric_float8, PointerGetDatum(whole)));
    if (whole != DatumGetPointer(numeric))
        pfree(whole);
    return decimal;
}

Datum numeric_of_double(double number)
{
    char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
    double_to_shortest_decimal_buf(number, digits);
    return DirectFunctionCall3(numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid),
                               Int32GetDatum(-1));
}

/* PostgreSQL prints some large doubles with more digits than they need. */
Datum numeric_of_decimal(double decimal)
{
    return fabs(decimal) < powers_of_ten[DECIMAL_DIGITS]
               ? numeric_of_double(decimal)
               : DirectFunctionCall1(float8_numeric, Float8GetDatum(decimal));
}

void suggest_number_function(void *unused)
{
    if (geterrcode() == ERRCODE_INVALID_TEXT_REPRESENTATION)
        errhint("If a sensor writes words such as \"unavailable\" among its numbers, write "
                "predrel.number(x) in place of a cast.");
}

SQL_FUNCTION(predrel_number)
{
    double number;
    const bool is_number =
        float8_parse_softly(typed_with_plain_blanks(PG_GETARG_STRING(0)), &number);
    PG_RETURN_FLOAT8(is_number ? number : get_float8_nan());
}
