/* The part of predrel.define that SQL cannot do. */
#include "pg/catalog/definition.h"

#include "utils/array.h"

#include "pg/types/datums.h"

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
    fields_check_names(&(Fields){value.val.binary.data, subject}, "field", known.items,
                       known.count);
    PG_RETURN_VOID();
}
