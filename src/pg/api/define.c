/* The part of predrel.define that SQL cannot do. */
#include "pg/catalog/definition.h"

#include "utils/array.h"

#include "pg/types/datums.h"

/* The columns would refuse most bad ones too, but without saying where they are. */
static void check_durations(const Fields *fields)
{
    static const char *const names[] = {
        "within",      "max_silence", "merge_gap", "min_duration", "max_duration", "clock_error",
        "shift_start", "shift_end",   "cooldown",  "min_gap",      "max_gap",      "min_overlap",
        "max_overlap", "min_lag",     "max_lag",   "tolerance"};
    for (size_t i = 0; i < lengthof(names); i++)
        fields_duration(fields, names[i], 0);
}

SQL_FUNCTION(predrel_check_fields)
{
    const char *subject = PG_GETARG_STRING(2);
    VECTOR(const char *) known = {0};
    JsonbValue value;
    Datum name;
    bool is_null;
    for (ArrayIterator each = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
         array_iterate(each, &name, &is_null);)
        if (!is_null)
            PUSH(known) = TextDatumGetCString(name);
    JsonbToJsonbValue(PG_GETARG_JSONB_P(0), &value);
    if (!json_iterate_object(&value))
        RAISE(FAULT_INVALID,
              psprintf("%s must be an object, not %s", subject, json_scalar_text(&value)),
              .hint = "Write it in braces, with a name for each field.");
    Fields fields = {value.val.binary.data, subject};
    fields_check_names(&fields, "field", known.items, known.count);
    check_durations(&fields);
    PG_RETURN_VOID();
}
