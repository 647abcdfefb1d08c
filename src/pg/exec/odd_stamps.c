#include "pg/exec/odd_stamps.h"

#include "pgtime.h"

static const char *zone_of(const Spec *spec)
{
    return spec->name ? spec->time_zone : pg_get_timezone_name(session_timezone);
}

static const char *process_of(const Spec *spec, const OddStamps *odd)
{
    return spec_process(spec, (int)Min(odd->process, spec_process_count(spec) - 1))->name;
}

void refuse_odd_stamps(const Spec *spec, const StampSummary *stamps)
{
    const OddStamps *skipped = &stamps->odd[STAMP_IS_SKIPPED];
    const OddStamps *far = &stamps->odd[STAMP_IS_FAR];
    if (skipped->count > 0)
        ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
                errmsg("process \"%s\" has the time %s, which does not exist in time zone %s",
                       process_of(spec, skipped), datum_print(TIMESTAMPOID, skipped->example),
                       zone_of(spec)),
                errdetail("The clocks there skipped it, so the source must use another zone."),
                errhint(LOCAL_TIME_HINT));
    if (far->count > 0)
        ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
                errmsg("process \"%s\" has a stamp past the year 9999: %s", process_of(spec, far),
                       moment_print(far->example)),
                errhint("Does the source count milliseconds? Then write to_timestamp(x / 1000.0). "
                        "Otherwise leave the row out with a filter."));
}

void warn_of_repeated_times(const Spec *spec, const StampSummary *stamps)
{
    const OddStamps *repeated = &stamps->odd[STAMP_IS_REPEATED];
    if (repeated->count > 0)
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("process \"%s\" has the time %s, which exists twice in time zone %s",
                       process_of(spec, repeated), datum_print(TIMESTAMPOID, repeated->example),
                       zone_of(spec)),
                errdetail("Each such time counts as the later of the two."),
                errhint(LOCAL_TIME_HINT));
}
