/* The stored form of a driver. Later versions must read it: change it only under a new number. */
#include "core/drive/live_driver.h"

#define STATE_VERSION 1
#define STORED_INTERVAL_FLAGS (INTERVAL_DOUBTFUL | INTERVAL_MAY_BE_INSTANT | INTERVAL_USED)

typedef struct State {
    Codec *codec;
    LiveDriver *driver;
    int process;
} State;

static bool code_flag(Codec *codec, bool flag)
{
    return codec_unsigned(codec, flag) != 0;
}

static Id code_id(const State *state, Id id)
{
    const LiveOptions *options = &state->driver->options;
    Codec *codec = state->codec;
    if (!code_flag(codec, id != NO_ID))
        return NO_ID;
    if (!state->driver->detector->lanes[state->process].ids.compare)
        return codec_signed(codec, id);
    if (!codec->output)
        return options->parse_id(options->context, state->process, codec_read_text(codec));
    codec_write_text(codec, options->print_id(options->context, state->process, id));
    return id;
}

static void code_row(const State *state, Row *row)
{
    codec_span(state->codec, &row->span);
    row->id = code_id(state, row->id);
    row->serial = (uint32_t)codec_unsigned(state->codec, row->serial);
    row->flags = codec_unsigned(state->codec, row->flags) & (ROW_HOLDS | ROW_RELEASES);
}

static void code_interval(const State *state, TimeInterval *interval)
{
    ASSERT(!state->codec->output || !(interval->flags & INTERVAL_OPEN));
    codec_span(state->codec, &interval->span);
    interval->id = code_id(state, interval->id);
    interval->serial = (uint32_t)codec_unsigned(state->codec, interval->serial);
    interval->flags = codec_unsigned(state->codec, interval->flags) & STORED_INTERVAL_FLAGS;
    interval->unusable = (SlotSet)codec_signed(state->codec, (int64_t)interval->unusable);
}

static void code_shaper(const State *state, Shaper *shaper)
{
    Codec *codec = state->codec;
    shaper->has_previous = code_flag(codec, shaper->has_previous);
    if (shaper->has_previous)
        codec_span(codec, &shaper->previous);
    shaper->is_open = code_flag(codec, shaper->is_open);
    if (shaper->is_open) {
        code_row(state, &shaper->opening);
        shaper->before_opening = codec_moment(codec, shaper->before_opening);
        codec_require(shaper->has_previous &&
                      shaper->opening.span.start_lo <= shaper->previous.start_lo);
    }
    CODEC_VECTOR(codec, shaper->chain);
    FOR_EACH (piece, shaper->chain) {
        code_interval(state, &piece->interval);
        codec_span(codec, &piece->first);
        if (shaper->shaping->sampled) {
            piece->sampled_start = codec_moment(codec, piece->sampled_start);
            piece->sampled_end = codec_moment(codec, piece->sampled_end);
        }
        piece->count = (int64_t)codec_unsigned(codec, piece->count);
        piece->has_period = code_flag(codec, piece->has_period);
        piece->counted_until = MOMENT_PAST;
        codec_require(piece->count > 0 && piece->count < INT64_MAX / INT_MAX * 1024);
    }
}

static void code_stream(const State *state)
{
    Codec *codec = state->codec;
    ReorderBuffer *stream = &state->driver->streams[state->process];
    Lane *lane = &state->driver->detector->lanes[state->process];
    stream->newest = codec_moment(codec, stream->newest);
    stream->next_serial = (uint32_t)codec_unsigned(codec, stream->next_serial);
    code_shaper(state, &stream->shaper);
    CODEC_VECTOR(codec, stream->waiting);
    FOR_EACH (row, stream->waiting)
        code_row(state, row);
    CODEC_VECTOR(codec, lane->intervals);
    FOR_EACH (interval, lane->intervals)
        code_interval(state, interval);
}

static void code_ledger(Codec *codec, ReportedSolutions *reported)
{
    CODEC_VECTOR(codec, reported->serials);
    FOR_EACH (serial, reported->serials)
        *serial = codec_unsigned(codec, *serial);
    CODEC_VECTOR(codec, reported->entries);
    codec_require((int64_t)reported->entries.count * reported->slot_count ==
                  reported->serials.count);
    FOR_EACH (entry, reported->entries) {
        entry->solution_id = codec_signed(codec, entry->solution_id);
        entry->end = codec_moment(codec, entry->end);
        entry->bounds = codec_unsigned(codec, entry->bounds);
        entry->known = codec_unsigned(codec, entry->known);
        entry->serials = (int)(entry - reported->entries.items) * reported->slot_count;
    }
}

static void code_tracker(Codec *codec, LiveDriver *driver)
{
    Detector *detector = driver->detector;
    int count = driver->pattern->processes.count;
    codec_require(codec_unsigned(codec, STATE_VERSION) == STATE_VERSION);
    codec_require(codec_unsigned(codec, count) == (uint64_t)count);
    detector->is_finished = code_flag(codec, detector->is_finished);
    driver->last_shared_use = codec_moment(codec, driver->last_shared_use);
    detector->next_end = codec_moment(codec, detector->next_end);
    for (int process = 0; process < count; process++)
        code_stream(&(State){codec, driver, process});
    code_ledger(codec, &driver->reported);
}

void live_save(LiveDriver *driver, Bytes *bytes)
{
    Codec codec = codec_writer(bytes);
    code_tracker(&codec, driver);
}

void live_load(LiveDriver *driver, const void *bytes, size_t size)
{
    Codec codec = codec_reader(bytes, size);
    live_reset(driver);
    code_tracker(&codec, driver);
    codec_require(codec.next == codec.end);
}
