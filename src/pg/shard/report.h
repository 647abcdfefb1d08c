/* What a coordinator and its shards exchange. Both sides run the same version of predrel. */
#ifndef PREDREL_SHARD_REPORT_H
#define PREDREL_SHARD_REPORT_H

#include "pg/query/solution_row.h"
#include "pg/source/load.h"

#include "codec.h"

/*
 * A shard returns detect's columns and a payload. A row is a solution; or, without a verdict, a key
 * that the shard has; or, with a payload, a report if it has a key and a batch of rows if not.
 */
enum { SHARD_PAYLOAD = SOLUTION_COLUMNS, SHARD_COLUMNS };

typedef struct Report {
    RowCounts counts[MAX_SLOTS];
    SlotSet conflicts;
    bool saw_all_rows;
    bool left_undecided;
    bool gave_up;
    bool is_wide;
    SlotSet integer_ids;
} Report;

static inline void report_code(Codec *codec, Report *report, int process_count)
{
    for (RowCounts *counts = report->counts; counts < report->counts + process_count; counts++) {
        counts->kept = codec_signed(codec, counts->kept);
        counts->skipped = codec_signed(codec, counts->skipped);
        counts->cut = codec_signed(codec, counts->cut);
    }
    report->conflicts = codec_unsigned(codec, report->conflicts);
    report->saw_all_rows = codec_unsigned(codec, report->saw_all_rows);
    report->left_undecided = codec_unsigned(codec, report->left_undecided);
    report->gave_up = codec_unsigned(codec, report->gave_up);
    report->is_wide = codec_unsigned(codec, report->is_wide);
    report->integer_ids = codec_unsigned(codec, report->integer_ids);
}

#endif
