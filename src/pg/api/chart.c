/* predrel.explain, predrel.timeline and predrel.samples. */
#include "pg/chart/explain.h"

#include "catalog/pg_type.h"
#include "funcapi.h"

#include "pg/chart/samples.h"
#include "pg/chart/timeline.h"
#include "pg/exec/call.h"
#include "pg/types/arguments.h"

SQL_FUNCTION(predrel_explain)
{
    InitMaterializedSRF(fcinfo, 0);
    explain_spec(spec_load(required_text(fcinfo, 0, "spec")), fcinfo);
    return (Datum)0;
}

SQL_FUNCTION(predrel_timeline)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    Moment since = optional_moment(fcinfo, 1, MOMENT_PAST);
    Moment until = optional_moment(fcinfo, 2, MOMENT_FUTURE);
    ArrayType *keys =
        PG_ARGISNULL(3) ? NULL
                        : construct_array(&PG_GETARG_DATUM(3), 1, TEXTOID, -1, false, TYPALIGN_INT);
    const char *format = PG_ARGISNULL(4) ? "text" : PG_GETARG_STRING(4);
    bool is_svg = pg_strcasecmp(format, "svg") == 0;
    if (!is_svg && pg_strcasecmp(format, "text") != 0)
        RAISE(FAULT_INVALID, psprintf("unknown format \"%s\"", format),
              .hint = "The formats are text and svg.");
    if (since >= until)
        RAISE(
            FAULT_INVALID,
            psprintf("since is not before until: %s, %s", moment_print(since), moment_print(until)),
            .hint = "Give the earlier time first.");
    PG_RETURN_TEXT_P(cstring_to_text(timeline_draw(spec, since, until, keys, is_svg)));
}

SQL_FUNCTION(predrel_samples)
{
    const Request request = request_from_samples(fcinfo);
    InitMaterializedSRF(fcinfo, 0);
    samples_list(request, required_text(fcinfo, 1, "process"), fcinfo);
    return (Datum)0;
}
