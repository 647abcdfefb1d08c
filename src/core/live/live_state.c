#include "core/live/live_state.h"

#include "core/flow/flow_state.h"
#include "core/live/live_streams.h"

static ShapeCodec shapes_for(const LiveDriver *driver, Codec *codec, StateForm form)
{
    return (ShapeCodec){codec, driver->options.printer, STATE_CURRENT,
                        .is_digest = form == STATE_DIGEST};
}

static void code_stream(ShapeCodec *shapes, LiveDriver *driver, int process)
{
    Codec *codec = shapes->codec;
    ReorderBuffer *stream = &driver->streams[process];
    flow_code_process(shapes, driver->flow, driver->detector->lanes, process);
    if (!shapes->is_digest) {
        stream->newest = codec_moment(codec, stream->newest);
        stream->next_serial = (uint32_t)codec_unsigned(codec, stream->next_serial);
    }
    if (shapes->version >= STATE_WITH_FLOW)
        stream->reached = shape_code_time(shapes, stream->reached);
    if (shapes->version >= STATE_WITH_RISES && !shapes->is_digest)
        stream->first_end = shape_code_time(shapes, stream->first_end);
    shape_code_shaper(shapes, &stream->shaper);
    reorder_sort(stream);
    CODEC_VECTOR(codec, stream->waiting);
    FOR_EACH (row, stream->waiting)
        shape_code_row(shapes, row);
    flow_code_lane(shapes, driver->flow, &driver->detector->lanes[process]);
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

static void code_progress(ShapeCodec *shapes, CheckpointProgress *progress)
{
    progress->last_checkpoint = shape_code_time(shapes, progress->last_checkpoint);
    progress->unsaved_from = shape_code_time(shapes, progress->unsaved_from);
    progress->unsaved_rows = codec_signed(shapes->codec, progress->unsaved_rows);
    progress->pruned_to = shape_code_time(shapes, progress->pruned_to);
    progress->final_before = shape_code_time(shapes, progress->final_before);
}

static void code_flow(LiveDriver *driver, Codec codec, StateForm form, StateVersion version)
{
    ShapeCodec shapes = shapes_for(driver, &codec, form);
    shapes.version = version;
    if (codec.output && form == STATE_WHOLE) {
        driver->pages.count = 0;
        shapes.used_pages =
            driver->options.pages.put && !*driver->options.shuns_pages ? &driver->pages : NULL;
    }
    flow_code(&shapes, driver->flow);
    codec_require(codec.next == codec.end);
}

static void reload_flow(LiveDriver *driver)
{
    const Bytes *settled = &driver->settled_flow;
    flow_start(driver->flow, driver->detector->plan->processes, 0);
    code_flow(driver, codec_reader(settled->items, settled->count), STATE_WHOLE, STATE_CURRENT);
}

void live_keep_flow(LiveDriver *driver)
{
    if (driver->settled_flow.count > 0)
        reload_flow(driver);
    else if (driver->flow)
        code_flow(driver, codec_writer(&driver->settled_flow), STATE_WHOLE, STATE_CURRENT);
}

void live_restore_flow(LiveDriver *driver)
{
    if (driver->settled_flow.count > 0)
        reload_flow(driver);
    driver->settled_flow.count = 0;
}

static StateVersion code_version(Codec *codec, const LiveDriver *driver)
{
    const uint64_t version = codec_unsigned(codec, STATE_CURRENT);
    codec_require(version >= (driver->flow ? STATE_WITH_FLOW : STATE_WITHOUT_FLOW) &&
                  version <= STATE_CURRENT);
    return (StateVersion)version;
}

/* All but the flow, which follows. */
static void code_driver(Codec *codec, LiveDriver *driver, StateForm form, StateVersion version)
{
    Detector *detector = driver->detector;
    ShapeCodec shapes = shapes_for(driver, codec, form);
    const int count = driver->pattern->processes.count;
    shapes.version = version;
    codec_require(codec_unsigned(codec, count) == (uint64_t)count);
    detector->is_finished = codec_flag(codec, detector->is_finished);
    if (form == STATE_DIGEST && detector->is_finished)
        return;
    if (form != STATE_DIGEST)
        driver->last_shared_use = codec_moment(codec, driver->last_shared_use);
    detector->next_end = codec_moment(codec, detector->next_end);
    for (int process = 0; process < count; process++)
        code_stream(&shapes, driver, process);
    code_ledger(codec, form == STATE_WHOLE ? &driver->reported : &(ReportedSolutions){0});
    if (version == STATE_WITHOUT_FLOW || form == STATE_DIGEST)
        return;
    driver->failed_until = shape_code_time(&shapes, driver->failed_until);
    code_progress(&shapes, &driver->progress);
}

/* A flow has too many invariants to check each. */
static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    uint32_t hash = UINT32_C(2166136261);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT32_C(16777619);
    return hash;
}

void live_save(LiveDriver *driver, StateForm form, Bytes *bytes)
{
    Codec codec = codec_writer(bytes);
    Bytes *settled = &driver->settled_flow;
    bytes->count = 0;
    code_driver(&codec, driver, form, code_version(&codec, driver));
    if (!driver->flow || (form == STATE_DIGEST && driver->detector->is_finished))
        return;
    if (form == STATE_DIGEST) {
        live_restore_flow(driver);
        code_flow(driver, codec_writer(bytes), form, STATE_CURRENT);
        return;
    }
    /* A checkpoint outlasts the pages, so it has their entries itself. */
    if (form == STATE_CHECKPOINT)
        live_restore_flow(driver);
    const bool is_previewed = settled->count > 0;
    if (!is_previewed)
        code_flow(driver, codec_writer(settled), form, STATE_CURRENT);
    codec_unsigned(&codec, checksum(settled->items, settled->count));
    RESERVE(*bytes, (int64_t)bytes->count + settled->count);
    memcpy(bytes->items + bytes->count, settled->items, settled->count);
    bytes->count += settled->count;
    if (!is_previewed)
        settled->count = 0;
}

void live_note_no_checkpoints(LiveDriver *driver)
{
    driver->progress.last_checkpoint = MOMENT_PAST;
    FOR_SLOTS (process, driver->sources) {
        if (driver->streams[process].newest == MOMENT_PAST)
            continue;
        driver->streams[process].first_end = MOMENT_PAST;
        driver->progress.unsaved_from = live_cut(driver);
    }
}

void live_load(LiveDriver *driver, const void *bytes, size_t size)
{
    Codec codec = codec_reader(bytes, size);
    live_reset(driver);
    const StateVersion version = code_version(&codec, driver);
    code_driver(&codec, driver, STATE_WHOLE, version);
    /* The plain monitors of releases 1.0.0 and 1.1.0 left none. */
    if (version < STATE_WITH_RISES && driver->progress.last_checkpoint == MOMENT_PAST &&
        driver->progress.unsaved_from == MOMENT_FUTURE)
        live_note_no_checkpoints(driver);
    if (!driver->flow) {
        codec_require(codec.next == codec.end);
        return;
    }
    const uint64_t expected = codec_unsigned(&codec, 0);
    codec_require(expected == checksum(codec.next, codec.end - codec.next));
    code_flow(driver, codec_reader(codec.next, codec.end - codec.next), STATE_WHOLE, version);
}
