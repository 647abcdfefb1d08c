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
#define MAX_GROUPS 6
/* A quotient of 128 bits by this power of ten has more bits than a double. */
#define MAX_DIVIDED_PLACES 20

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

/* A number is `whole` divided by ten to the power of `places`. */
typedef struct Digits {
    Wide whole;
    int places;
    bool is_negative;
} Digits;

/* PostgreSQL's own cast goes through text, and takes longer than all else that a row costs. */
static pg_attribute_always_inline bool read_digits(Datum numeric, Digits *digits)
{
    const struct varlena *stored = (const struct varlena *)DatumGetPointer(numeric);
    uint16 header;
    if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored) ||
        VARSIZE_ANY_EXHDR(stored) > (1 + MAX_GROUPS) * sizeof(uint16))
        return false;
    const int groups = (int)(VARSIZE_ANY_EXHDR(stored) / sizeof(uint16)) - 1;
    memcpy(&header, VARDATA_ANY(stored), sizeof(header));
    const int weight = (header & WEIGHT_MASK) - (header & WEIGHT_SIGN);
    *digits = (Digits){0, GROUP_DIGITS * (groups - 1 - weight), header & IS_NEGATIVE};
    for (int i = 1; i <= groups; i++) {
        uint16 group;
        memcpy(&group, VARDATA_ANY(stored) + i * sizeof(group), sizeof(group));
        digits->whole = digits->whole * GROUP_BASE + group;
    }
    return (header & FORM_MASK) == SHORT_FORM;
}

static inline bool decimal_of_few_digits(const Digits *digits, double *decimal)
{
    const int places = digits->places;
    if (abs(places) > MAX_DECIMAL_PLACES || digits->whole >= (int64)powers_of_ten[DECIMAL_DIGITS])
        return false;
    const double whole = (double)(int64)(digits->is_negative ? -digits->whole : digits->whole);
    *decimal = places > 0 ? whole / powers_of_ten[places] : whole * powers_of_ten[-places];
    return true;
}

/* This serves a double that was printed in full, as in JSON. Its digits are not all 0. */
static double nearest_double(const Digits *digits)
{
    const uint64 high = (uint64)(digits->whole >> 64);
    const int shift =
        (high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64)digits->whole)) - 1;
    const Wide dividend = digits->whole << shift;
    const Wide divisor = (Wide)powers_of_ten[digits->places];
    const Wide quotient = dividend / divisor;
    /* The last bit tells a remainder from a tie. */
    const double magnitude = ldexp((double)(quotient | (quotient * divisor != dividend)), -shift);
    return digits->is_negative ? -magnitude : magnitude;
}

bool decimal_of_short_numeric(Datum numeric, double *decimal)
{
    Digits digits;
    return read_digits(numeric, &digits) && decimal_of_few_digits(&digits, decimal);
}

double decimal_of_numeric(Datum numeric)
{
    Digits digits;
    double decimal;
    if (read_digits(numeric, &digits)) {
        if (decimal_of_few_digits(&digits, &decimal))
            return decimal;
        if (digits.places >= 0 && digits.places <= MAX_DIVIDED_PLACES)
            return nearest_double(&digits);
    }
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
