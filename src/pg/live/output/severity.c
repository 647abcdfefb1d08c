#include "pg/live/output/severity.h"

#include "utils/builtins.h"
#include "utils/datum.h"

#include "pg/catalog/definition.h"
#include "pg/types/datums.h"

static bool is_severity(const char *name)
{
    return pg_strcasecmp(name, "severity") == 0;
}

const Measure *spec_severity(const Spec *spec)
{
    for (int slot = 0; slot < spec->pattern->slot_count; slot++)
        FOR_EACH (measure, spec->origins[spec->pattern->process_of[slot]].measures)
            if (is_severity(measure->name))
                return measure;
    return NULL;
}

Numeric severity_of(Jsonb *slots)
{
    Numeric greatest = NULL;
    JsonbValue value;
    char *name;
    JsonbToJsonbValue(slots, &value);
    for (JsonbIterator *slot = json_iterate_object(&value);
         slot && json_next_member(&slot, &name, &value);)
        for (JsonbIterator *field = json_iterate_object(&value);
             field && json_next_member(&field, &name, &value);)
            if (value.type == jbvNumeric && is_severity(name))
                greatest = !greatest ? value.val.numeric
                                     : DatumGetNumeric(DirectFunctionCall2(
                                           numeric_larger, NumericGetDatum(greatest),
                                           NumericGetDatum(value.val.numeric)));
    return greatest;
}

SQL_FUNCTION(predrel_severity)
{
    Numeric severity = severity_of(PG_GETARG_JSONB_P(0));
    if (!severity)
        PG_RETURN_NULL();
    PG_RETURN_DATUM(datumCopy(NumericGetDatum(severity), false, -1));
}
