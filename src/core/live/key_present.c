#include "core/live/key_present.h"

#include "core/shape/shape_codec.h"

static Duration lag_of(const StepClock *clock, Moment newest)
{
    /* An episode is raised some time after its start, which is no sign that its sensors lag. */
    const Wide age = clock->upstream_lag != UNBOUNDED ? clock->upstream_lag
                                                      : moment_difference(clock->now, newest);
    if (age > MAX_LAG && !(clock->finds_recent_log && moment_is_finite(newest)))
        return UNBOUNDED;
    return clock->finds_rows || age < 0 ? 0 : (Duration)age;
}

void present_note_newest(KeyPresent *present, const StepClock *clock, Moment newest)
{
    if (newest > present->newest) {
        present->lag = lag_of(clock, newest);
        present->written_at = clock->now;
    }
    /* The time that had passed since the previous row may not have passed for the sensor. */
    if (newest != present->newest)
        present->shown = min64(present->shown, newest);
    present->newest = newest;
}

void present_follow(KeyPresent *present, const KeyPresent *shared)
{
    if (shared->newest <= present->newest)
        return;
    present->newest = shared->newest;
    present->written_at = shared->written_at;
    present->lag = shared->lag;
}

void present_note_ahead(KeyPresent *present, int process, bool has_samples, Moment start)
{
    RowsAhead *ahead = &present->ahead;
    ahead->first = min64(ahead->first, start);
    ahead->count++;
    if (!has_samples)
        return;
    ahead->has_fast_clock |= (ahead->streams & SLOT_BIT(process)) != 0;
    ahead->streams |= SLOT_BIT(process);
}

Moment present_takes_until(const KeyPresent *present, const StepClock *clock)
{
    const Moment first = min64(present->ahead.first, present->first_end_ahead);
    const bool is_due = first <= max64(clock->now, max64(clock->advanced, present->newest));
    return is_due || first == MOMENT_FUTURE || clock->tolerates_until == MOMENT_FUTURE
               ? clock->tolerates_until
               : min64(clock->tolerates_until, moment_previous(first));
}

bool present_moves(const KeyPresent *present, const StepClock *clock)
{
    return clock->time_passes && present->lag != UNBOUNDED && !present_is_retired(present);
}

Moment present_time(const KeyPresent *present, const StepClock *clock)
{
    if (!present_moves(present, clock) || present->written_at < clock->restarted_at)
        return min64(present->newest, clock->read_until);
    return max64(present->newest, moment_add(clock->now, -present->lag));
}

/* Later releases must read this form. */
void present_code(Codec *codec, KeyPresent *present)
{
    ShapeCodec times = {.codec = codec};
    int64_t *const fields[] = {&present->newest,       &present->shown,
                               &present->written_at,   &present->retired_at,
                               &present->edited_at,    &present->edit_saw,
                               &present->history_from, &present->exact_from,
                               &present->ahead.first,  &present->first_end_ahead};
    for (int i = 0; i < LENGTH_OF(fields); i++)
        *fields[i] = shape_code_time(&times, *fields[i]);
    present->lag = shape_code_time(&(ShapeCodec){.codec = codec}, present->lag);
    present->ahead.count = codec_signed(codec, present->ahead.count);
    present->ahead.streams = codec_unsigned(codec, present->ahead.streams);
    present->ahead.has_fast_clock = codec_flag(codec, present->ahead.has_fast_clock);
    codec_require(present->lag >= 0);
}
