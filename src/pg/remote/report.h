/* What a coordinator and its shards exchange. */
#pragma once

#include "pg/rows/solution_row.h"
#include "pg/scan/load.h"

#include "core/base/codec.h"

/*
 * A shard returns detect's columns and a payload. A row is a solution; or, without a verdict, a key
 * that the shard has; or, with a payload, a report if it has a key and a batch of rows if not. The
 * payload of an episode is its finish, a blank, and its slots as UTF-8.
 */
enum { SHARD_PAYLOAD = SOLUTION_COLUMNS, SHARD_COLUMNS };

typedef struct Report {
    Tally tally;
    bool is_wide;
    SlotSet integer_ids;
    SlotSet text_signals;
} Report;

static inline void report_code(Codec *codec, Report *report, int process_count)
{
    Tally *tally = &report->tally;
    for (RowCounts *counts = tally->counts; counts < tally->counts + process_count; counts++) {
        counts->kept = codec_signed(codec, counts->kept);
        counts->skipped = codec_signed(codec, counts->skipped);
        counts->cut = codec_signed(codec, counts->cut);
    }
    tally->conflicts = codec_unsigned(codec, tally->conflicts);
    tally->saw_all_rows = codec_unsigned(codec, tally->saw_all_rows);
    tally->left_undecided = codec_unsigned(codec, tally->left_undecided);
    tally->gave_up = codec_unsigned(codec, tally->gave_up);
    report->is_wide = codec_unsigned(codec, report->is_wide);
    report->integer_ids = codec_unsigned(codec, report->integer_ids);
    stamp_summary_code(codec, &tally->stamps);
    tally->age = codec_unsigned(codec, tally->age) % (LOG_CURRENT + 1);
    tally->has_ended_key = codec_flag(codec, tally->has_ended_key);
    report->text_signals = codec_unsigned(codec, report->text_signals);
}
