#include "pg/exec/results.h"

#include "pg/exec/notices.h"
#include "pg/exec/parallel_keys.h"
#include "pg/scan/progress.h"
#include "pg/types/datums.h"

struct Results {
    DetectCursor *cursor;
    bool wants_all;
    bool is_open;
    bool has_ended;
    Progress progress;
    ParallelKeys *found; /* NULL unless workers have found the rows */

    /* Of the current pull. */
    ResultSink sink;
    void *context;
};

Results *results_new(const Request *request, bool wants_all)
{
    Results *results = NEW(Results);
    results->cursor = cursor_new(request);
    results->wants_all = wants_all;
    /* No end is before -infinity. */
    results->has_ended =
        warn_of_clash(results->cursor->keys.plan) || request->search.last_end == MOMENT_PAST;
    return results;
}

static bool put_episode(const Results *results, const SolutionRow *row)
{
    const Span *span = DatumGetSpan(row->values[SOLUTION_SPAN]);
    const NullableDatum start = readable_start(span->start_lo);
    const NullableDatum finish = readable_finish(row->finish);
    Datum values[MAX_RESULT_COLUMNS] = {row->values[SOLUTION_KEY],
                                        start.value,
                                        finish.value,
                                        row->values[SOLUTION_COLUMNS],
                                        row->values[SOLUTION_SPAN],
                                        row->values[SOLUTION_SPANS],
                                        row->values[SOLUTION_IDS],
                                        row->values[SOLUTION_VERDICT]};
    bool nulls[MAX_RESULT_COLUMNS] = {row->nulls[SOLUTION_KEY], start.isnull, finish.isnull};
    return results->sink(results->context, values, nulls);
}

static void pull(void *context)
{
    Results *results = context;
    DetectCursor *cursor = results->cursor;
    if (!results->is_open) {
        cursor_open(cursor);
        results->is_open = true;
        results->found = results->wants_all ? parallel_keys_detect(cursor) : NULL;
    }
    for (bool wants_more = true; wants_more && !results->has_ended;) {
        SolutionRow *row =
            results->found ? parallel_keys_next(results->found) : cursor_next_row(cursor);
        results->has_ended = !row;
        if (row)
            wants_more = cursor->request.is_for_episodes
                             ? put_episode(results, row)
                             : results->sink(results->context, row->values, row->nulls);
    }
}

bool results_pull(Results *results, ResultSink sink, void *context)
{
    results->sink = sink;
    results->context = context;
    if (!results->has_ended)
        progress_resume(&results->progress, results->cursor->request.spec, pull, results);
    return !results->has_ended;
}

Figures results_figures(const Results *results)
{
    return cursor_figures(results->cursor);
}

void results_close(Results *results)
{
    if (!results->is_open)
        return;
    if (results->found)
        parallel_keys_close(results->found);
    cursor_close(results->cursor);
    give_notices(&results->cursor->keys);
}
