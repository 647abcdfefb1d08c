#include "pg/live/apply/evaluate_rows.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/apply/row_versions.h"
#include "pg/types/datums.h"

/* A session can have thousands of monitors, so each remembers little. */
#define REMEMBERED_VALUES 256

typedef struct RowEvaluation {
    XactBuffer *buffer;
    const RawRow *next;
    const RawRow *end; /* of the rows with the same tag */
    int process;       /* being evaluated, or -1 */
    RowVersions versions;
    const char *detail;               /* of a row with an error */
    Extractor *extractors[MAX_SLOTS]; /* by source */
} RowEvaluation;

/* Other functions can cache what does not outlast a transaction, so theirs is not kept. */
static Extractor *extractor_for(RowEvaluation *evaluation, Watched *watched)
{
    const Monitor *monitor = evaluation->buffer->monitor;
    Extractor **extractor = watched->is_built_in
                                ? &watched->extractor
                                : &evaluation->extractors[watched - monitor->watched];
    if (unlikely(!*extractor)) {
        MemoryContext caller =
            MemoryContextSwitchTo(watched->is_built_in ? monitor->context : CurrentMemoryContext);
        *extractor = extractor_new(monitor->binding, watched->source->processes,
                                   watched->expressions, REMEMBERED_VALUES);
        MemoryContextSwitchTo(caller);
    }
    return *extractor;
}

static void evaluate_row(RowEvaluation *evaluation, const RawRow *raw)
{
    TupleTableSlot *slot = raw->watched->slot;
    const NullableDatum *values = evaluation->buffer->values.items + raw->first_value;
    Extractor *extractor = extractor_for(evaluation, raw->watched);
    for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++) {
        slot->tts_values[i] = values[i].value;
        slot->tts_isnull[i] = values[i].isnull;
    }
    if (TTS_EMPTY(slot))
        ExecStoreVirtualTuple(slot);
    versions_begin_row(&evaluation->versions, raw);

    evaluation->process = -1;
    FOR_SLOTS (process, extractor_route(extractor, slot) & evaluation->buffer->monitor->processes) {
        Extracted extracted = {0};
        evaluation->process = (int)process;
        if (!extractor_extract(extractor, slot, (int)process, &extracted))
            evaluation->versions.tally.skipped +=
                raw->change == CHANGE_INSERT && !extracted.lacks_value;
        else if (versions_take(&evaluation->versions, (int)process, &extracted))
            evaluation->versions.tally.odd_times += extracted.oddity != STAMP_IS_USUAL;
    }
    versions_end_row(&evaluation->versions);
}

static void evaluate_rows(void *context)
{
    RowEvaluation *evaluation = context;
    const Monitor *monitor = evaluation->buffer->monitor;
    /* To make an extractor checks the right to call its functions. */
    for (; evaluation->next < evaluation->end && monitor->is_impersonal &&
           evaluation->next->watched->extractor;
         evaluation->next++)
        evaluate_row(evaluation, evaluation->next);
    if (evaluation->next == evaluation->end)
        return;
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    for (; evaluation->next < evaluation->end; evaluation->next++)
        evaluate_row(evaluation, evaluation->next);
    become_caller(caller);
}

static void print_values(void *context)
{
    RowEvaluation *evaluation = context;
    const Monitor *monitor = evaluation->buffer->monitor;
    const RawRow *raw = evaluation->next;
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    ListCell *cell;
    foreach (cell, raw->watched->columns) {
        const Var *column = lfirst(cell);
        const NullableDatum *value =
            &evaluation->buffer->values.items[raw->first_value + foreach_current_index(cell)];
        const char *name = get_attname(raw->watched->source->relation, column->varattno, true);
        evaluation->detail =
            psprintf("%s,%s %s = %s", evaluation->detail,
                     foreach_current_index(cell) > 0 ? "" : " for the row with", name ? name : "?",
                     value->isnull ? "NULL" : datum_print(column->vartype, value->value));
    }
    become_caller(caller);
}

static void miss_row(RowEvaluation *evaluation, const char *message)
{
    const Spec *spec = evaluation->buffer->monitor->spec;
    int process = evaluation->process;
    evaluation->detail = message;
    attempt(print_values, evaluation);
    xact_add_miss(evaluation->buffer, evaluation->next->tag,
                  &(Miss){MISS_ERROR, evaluation->detail,
                          process < 0 ? NULL : spec_process(spec, process)->name});
}

/* Up to the next tag, or the first row with an error. */
static void evaluate_batch(RowEvaluation *evaluation)
{
    XactBuffer *buffer = evaluation->buffer;
    SubTransactionId tag = evaluation->next->tag;
    if (evaluation->end <= evaluation->next)
        for (evaluation->end = evaluation->next;
             evaluation->end <= &LAST(buffer->raw) && evaluation->end->tag == tag;)
            evaluation->end++;
    batch_writer_init(&evaluation->versions.batch, buffer->monitor->binding);
    evaluation->versions.tally = (RowTally){0};
    evaluation->process = -1;

    const ErrorData *error = attempt(evaluate_rows, evaluation);
    if (error) {
        /* An old version that fails was missed when it came, so the new one is the first. */
        if (evaluation->next->change == CHANGE_INSERT || evaluation->next->change == CHANGE_NEW)
            miss_row(evaluation, error->message);
        evaluation->next++;
    }
    if (batch_finish(&evaluation->versions.batch))
        log_add(&buffer->batches, tag, &evaluation->versions.batch.bytes);
    xact_add_counts(buffer, tag, evaluation->versions.tally);
}

void xact_evaluate(XactBuffer *buffer)
{
    if (buffer->raw.count == 0)
        return;
    SubTransactionId was_busy = buffer->busy_since;
    MemoryContext memory = MemoryContextSwitchTo(buffer->raw_memory);
    RowEvaluation evaluation = {buffer, buffer->raw.items + buffer->evaluated, buffer->raw.items};
    evaluation.versions.buffer = buffer;
    buffer->busy_since = was_busy ? was_busy : GetCurrentSubTransactionId();
    buffer->is_evaluating = true;
    PG_TRY();
    {
        while (evaluation.next <= &LAST(buffer->raw)) {
            evaluate_batch(&evaluation);
            buffer->evaluated = (int)(evaluation.next - buffer->raw.items);
        }
    }
    PG_FINALLY();
    {
        buffer->is_evaluating = false;
        buffer->busy_since = was_busy;
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);

    buffer->raw.count = buffer->values.count = buffer->evaluated = 0;
    buffer->raw_size = 0;
    MemoryContextReset(buffer->raw_memory);
}

void xact_sort_out(XactBuffer *buffer)
{
    xact_require_idle(buffer);
    xact_evaluate(buffer);
    xact_list_misses(buffer);
}

void xact_discard(XactBuffer *buffer)
{
    xact_require_idle(buffer);
    /* Taken rather than dropped, since a rollback to a savepoint may want them back. */
    xact_evaluate(buffer);
    log_take_all(&buffer->batches, xact_tag());
    log_take_all(&buffer->misses, xact_tag());
}
