#include "pg/live/catalog/clock.h"

#include "utils/timestamp.h"

#include "pg/common/settings.h"
#include "pg/types/datums.h"

/* After a restart of the server, gateways get this long to catch up. */
#define RESTART_PAUSE USECS_PER_MINUTE

Moment monitor_now(void)
{
    return setting_test_clock > 0
               ? time_t_to_timestamptz(0) + (int64)rint(setting_test_clock * USECS_PER_SEC)
               : GetCurrentTimestamp();
}

/* A check for double bookings, for one, says nothing about what is the case now. */
static bool compares_only_rows(const Monitor *monitor)
{
    FOR_SLOTS (process, monitor->processes)
        if (process_has_samples(spec_process(monitor->spec, (int)process)))
            return false;
    return !monitor->spec->computed && !monitor->plan->pattern->may_lack;
}

StepClock step_clock(const Monitor *monitor, Moment now, Moment advanced)
{
    const MonitorRow *stored = &monitor->stored;
    const bool has_clock = stored->has_clock && stored->poll == UNBOUNDED;
    const bool is_restarting = now >= PgStartTime && now < PgStartTime + RESTART_PAUSE;
    const Moment tolerates_until = has_clock && !compares_only_rows(monitor)
                                       ? max64(now + CLOCK_TOLERANCE, advanced)
                                       : MOMENT_FUTURE;
    return (StepClock){.now = now,
                       .advanced = advanced,
                       .tolerates_until = tolerates_until,
                       .ahead_after = tolerates_until,
                       /* Without repairs, the live table shows only what is certain. */
                       .read_until = !stored->can_repair  ? MOMENT_PAST
                                     : is_polled(monitor) ? advanced
                                                          : MOMENT_FUTURE,
                       .settles_until = stored->can_repair ? now : MOMENT_FUTURE,
                       .restarted_at = is_restarting ? PgStartTime : MOMENT_PAST,
                       .upstream_lag = UNBOUNDED,
                       .time_passes = has_clock && stored->delay == UNBOUNDED};
}

Moment due_after_restart(const StepClock *clock, const KeyPresent *present, Moment due)
{
    return present->written_at < clock->restarted_at
               ? max64(due, clock->restarted_at + RESTART_PAUSE)
               : due;
}

Moment clock_advances_to(const MonitorRow *monitor)
{
    if (monitor->can_repair && !monitor->has_clock)
        return MOMENT_PAST;
    if (monitor->delay != UNBOUNDED)
        return moment_add(monitor_now(), -monitor->delay);
    return monitor->poll != UNBOUNDED ? monitor_now() : MOMENT_PAST;
}
