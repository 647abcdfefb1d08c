#include "core/flow/window_output.h"

/* Returns how much the aggregate, or the sum of a mean, gains in each second of this state. */
static double gain_of(Aggregate aggregate, const TrackSegment *state)
{
    if (!state || state->value.is_null)
        return 0;
    if (aggregate == AGGREGATE_INCREASE)
        return state->motion ? state->motion->slope : 0;
    return aggregate == AGGREGATE_DURATION ? state->value.word > 0
                                           : word_as_number(state->value.word);
}

/* A mean is its sum over the time that is covered, and both change evenly. */
static void move_as_mean(Motion *motion, double mean, double covered, int growth)
{
    const double size = covered > 0 ? (motion->slope - mean * growth) / covered : 0;
    motion->slope = growth == 0 ? size : 0;
    if (growth != 0 && size != 0)
        motion->bends[motion->bend_count++] = (Bend){size, growth / covered};
}

void put_moving_aggregate(FlowCell *cell, const Summary *summary, TrackEntry entry,
                          const TrackSegment *joining, const TrackSegment *leaving)
{
    const Aggregate aggregate = summary->aggregate;
    Track *track = &cell->track;
    Motion motion = {.slope = gain_of(aggregate, joining) - gain_of(aggregate, leaving)};
    if (aggregate == AGGREGATE_DURATION)
        entry.word = scalar_of_number(seconds_of(entry.word)).word;
    const double number = word_as_number(entry.word);
    if (aggregate == AGGREGATE_TIME_AVG) {
        move_as_mean(&motion, number, seconds_of(summary->covered),
                     !joining->value.is_null - (leaving && !leaving->value.is_null));
        entry.is_jump |= summary->covered == 0;
    }
    entry.is_null |= isnan(number);
    if (entry.is_null || !isfinite(number) || !isfinite(motion_distance(&motion, 0x1p-30)))
        motion = (Motion){0};
    entry.is_jump |= entry.is_null != track->latest.is_null || !isfinite(number) ||
                     !isfinite(word_as_number(track->latest.word));
    if (!entry.is_null || !track->latest.is_null)
        track_add_curve(track, entry, &motion);
}

void put_first_aggregate(FlowCell *cell)
{
    if (cell->node->aggregate == AGGREGATE_DURATION)
        track_add_curve(&cell->track, (TrackEntry){.at = TICK_PAST}, &(Motion){0});
    else if (cell->node->aggregate == AGGREGATE_COUNT && cell->node->kind != FLOW_AGO)
        track_add(&cell->track, TICK_PAST, scalar_of_integer(0), false);
}
