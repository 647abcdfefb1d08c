#include "core/flow/old_states.h"

#include "core/flow/functions.h"
#include "core/flow/windows.h"

static void read_sum(Codec *codec, ExactSum *sum)
{
    sum->count = codec_signed(codec, 0);
    if (sum->count != 0)
        exact_sum_code_sums(codec, sum);
}

/* The total lacked the step to the value that is still in force. Any fall was a restart. */
static void keep_increase(Accumulator *accumulator, double total)
{
    Summary *summary = &accumulator->summary;
    const Scalar latest = accumulator->reader.value;
    const double before = word_as_number(summary->found.word);
    const double number = word_as_number(latest.word);
    if (!latest.is_null && !summary->found.is_null && number != before)
        total += number > before ? number - before : number;
    if (total != 0 && !isnan(total))
        summary_count_entry(
            summary, &(TrackEntry){.word = scalar_of_number(total).word, .is_sample = true}, 1);
}

void old_accumulator_read(ShapeCodec *shapes, Accumulator *accumulator, ScalarKind found)
{
    Codec *codec = shapes->codec;
    Summary *summary = &accumulator->summary;
    accumulator->since = shape_code_time(shapes, 0);
    summary->found = shape_code_scalar(shapes, found, SCALAR_NULL);
    accumulator->has_state = codec_flag(codec, false);
    const double total = codec_double(codec, 0);
    summary->covered = codec_signed(codec, 0);
    read_sum(codec, &summary->sum);
    if (summary->aggregate == AGGREGATE_INCREASE)
        keep_increase(accumulator, total);
    else
        exact_sum_add_weighted(&summary->sum, total, INT64_C(1000000));
}

/* A window had a second reader for the entries that leave. Its aggregate is made anew from those.
 */
void old_function_read(ShapeCodec *shapes, FlowCell *cell)
{
    const FlowKind kind = cell->node->kind;
    TrackReader leaving = cell->readers[0];
    ExactSum unused = {0};
    if (kind == FLOW_WINDOW)
        reader_code(shapes, cell->inputs[0], &leaving);
    if (kind == FLOW_PREV || kind == FLOW_RATE)
        function_code(shapes, cell);
    for (int kept = kind == FLOW_WINDOW || kind == FLOW_AGO ? codec_count(shapes->codec, 0) : 0;
         kept > 0; kept--) {
        shape_code_time(shapes, 0);
        shape_code_scalar(shapes, cell_kind(cell->inputs[0]), SCALAR_NULL);
    }
    read_sum(shapes->codec, &unused);
    exact_sum_free(&unused);
    if (kind != FLOW_WINDOW || cell->readers[0].next == INT64_MAX)
        return;
    ((SlidingWindow *)cell->own)->left =
        (TrackEntry){TICK_PAST, leaving.value.word, leaving.value.is_null};
    while (leaving.next < cell->readers[0].next)
        window_enter(cell, &leaving);
}
