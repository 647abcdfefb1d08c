#include "pg/live/store/sleeping_stream.h"

/*
 * A key wakes after at most twice this many readings, so that it leaves its checkpoints. The number
 * differs from stream to stream, or they would all wake in one commit.
 */
#define READINGS_OF_A_SLEEP 500
/* The same for a monitor that needs every reading, since all of them are written again each time.
 */
#define KEPT_READINGS_OF_A_SLEEP 20

static bool meets_terms(const SleepingStream *stream, SkippedReading reading, Moment now)
{
    const SleepTerms *terms = &stream->terms;
    const int most = READINGS_OF_A_SLEEP + (int)(stream->number % READINGS_OF_A_SLEEP);
    return range_has(terms->band, reading.value) && reading.at >= terms->from &&
           reading.at < terms->until && now < terms->due &&
           moment_difference(now, reading.at) >= terms->least_lag &&
           stream->skipped.readings < most;
}

void sleeping_stream_skip(SleepingStream *stream, SkippedReading reading, Moment now)
{
    if (stream->is_disturbed)
        return;
    if (meets_terms(stream, reading, now)) {
        PUSH(stream->readings) = reading;
        stream->skipped = (SkipCount){stream->skipped.readings + 1, now};
        stream->terms.from = moment_next(reading.at);
        return;
    }
    stream->readings.count -= stream->skipped.readings - stream->before_commit.readings;
    stream->skipped = stream->before_commit;
    stream->terms.from = stream->from_before_commit;
    stream->is_disturbed = true;
}

Sleeper *sleeping_stream_find(const SleepingStream *stream, int32 monitor)
{
    for (int i = 0; stream && i < stream->sleepers.count; i++)
        if (stream->sleepers.items[i].monitor == monitor)
            return &stream->sleepers.items[i];
    return NULL;
}

bool sleeper_sleeps_on(const SleepingStream *stream, const Sleeper *sleeper, int32 wakings)
{
    return !stream->is_disturbed && wakings != NO_WAKINGS && sleeper->wakings == wakings &&
           (sleeper->keeps != KEEPS_ALL_READINGS ||
            stream->skipped.readings - sleeper->first <=
                KEPT_READINGS_OF_A_SLEEP + sleeper->monitor % KEPT_READINGS_OF_A_SLEEP);
}

SkippedReadings sleeper_readings(const SleepingStream *stream, const Sleeper *sleeper)
{
    const SkipCount end = sleeper->has_rows ? stream->before_commit : stream->skipped;
    const int available = stream->readings.count - (stream->skipped.readings - end.readings);
    const int total = end.readings - sleeper->first;
    const int count = Min(total, available);
    return (SkippedReadings){.last = count > 0 ? &stream->readings.items[available - count] : NULL,
                             .count = count,
                             .total = total,
                             .written_at = end.written_at};
}

void sleeping_stream_add(SleepingStream *stream, Sleeper sleeper, const SleepTerms *terms)
{
    const SleepTerms *had = &stream->terms;
    if (stream->sleepers.count == 0)
        *stream = (SleepingStream){.number = stream->number,
                                   .terms = *terms,
                                   .skipped.written_at = MOMENT_PAST,
                                   .sleepers = stream->sleepers};
    stream->terms = (SleepTerms){
        .band = {fmax(had->band.low, terms->band.low), fmin(had->band.high, terms->band.high)},
        .from = max64(had->from, terms->from),
        .until = min64(had->until, terms->until),
        .due = min64(had->due, terms->due),
        .least_lag = max64(had->least_lag, terms->least_lag)};
    sleeper.first = stream->skipped.readings;
    PUSH(stream->sleepers) = sleeper;
}

void sleeping_stream_remove(SleepingStream *stream, Sleeper *sleeper)
{
    *sleeper = LAST(stream->sleepers);
    stream->sleepers.count--;
}

static int needed_readings(const SleepingStream *stream)
{
    int needed = 0;
    FOR_EACH (sleeper, stream->sleepers) {
        const int total = stream->skipped.readings - sleeper->first;
        needed =
            Max(needed, sleeper->keeps == KEEPS_ALL_READINGS ? total : Min(total, sleeper->keeps));
    }
    return Min(needed, stream->readings.count);
}

static double code_double(Codec *codec, double number)
{
    return word_as_number(codec_word(codec, scalar_of_number(number).word));
}

static void code_terms(ShapeCodec *times, SleepTerms *terms)
{
    terms->band.low = code_double(times->codec, terms->band.low);
    terms->band.high = code_double(times->codec, terms->band.high);
    terms->least_lag = codec_signed(times->codec, terms->least_lag);
    terms->until = shape_code_time(times, terms->until);
    terms->due = shape_code_time(times, terms->due);
    terms->from = shape_code_time(times, terms->from);
}

void sleeping_stream_code(ShapeCodec *times, SleepingStream *stream)
{
    Codec *codec = times->codec;
    const int first = codec->output ? stream->readings.count - needed_readings(stream) : 0;
    stream->number = (uint64)codec_word(codec, (int64)stream->number);
    stream->skipped.readings = (int)codec_unsigned(codec, stream->skipped.readings);
    stream->skipped.written_at = shape_code_time(times, stream->skipped.written_at);
    code_terms(times, &stream->terms);
    CODEC_VECTOR(codec, stream->sleepers);
    FOR_EACH (sleeper, stream->sleepers) {
        sleeper->monitor = (int32)codec_unsigned(codec, sleeper->monitor);
        sleeper->wakings = (int32)codec_signed(codec, sleeper->wakings);
        sleeper->first = (int)codec_unsigned(codec, sleeper->first);
        sleeper->keeps = (int)codec_unsigned(codec, sleeper->keeps);
        codec_require(sleeper->first >= 0 && sleeper->first <= stream->skipped.readings);
    }
    stream->readings.count = first + codec_count(codec, stream->readings.count - first);
    RESERVE(stream->readings, stream->readings.count + 1);
    for (int i = first; i < stream->readings.count; i++) {
        SkippedReading *reading = &stream->readings.items[i];
        const SkippedReading was = codec->output ? *reading : (SkippedReading){0};
        reading->at = shape_code_time(times, was.at);
        reading->value = code_double(codec, was.value);
    }
    stream->before_commit = stream->skipped;
    stream->from_before_commit = stream->terms.from;
}
