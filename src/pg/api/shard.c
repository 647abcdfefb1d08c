/* A shard's side: it detects its own keys, or condenses its own readings. */
#include "pg/remote/report.h"

#include "funcapi.h"
#include "utils/memutils.h"

#include "core/shape/thin_readings.h"
#include "pg/scan/row_codec.h"
#include "pg/rows/key_identity.h"
#include "pg/types/arguments.h"
#include "pg/api/detect.h"
#include "pg/scan/progress.h"

#define BATCH_ROWS 4096

static void put_row(ReturnSetInfo *result, const char *key, const Bytes *payload)
{
    Datum values[SHARD_COLUMNS] = {key ? CStringGetTextDatum(key) : 0};
    bool nulls[SHARD_COLUMNS] = {!key, true, true, true, true, !payload};
    if (payload)
        values[SHARD_PAYLOAD] =
            PointerGetDatum(cstring_to_text_with_len((const char *)payload->items, payload->count));
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void put_report(ReturnSetInfo *result, Report *report, const Spec *spec)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    report_code(&codec, report, spec_process_count(spec));
    put_row(result, "report", &bytes);
}

/* Every key is named, even past max_solutions: the coordinator looks for it on other shards. */
static void detect_and_name_key(Survey *survey)
{
    const SolutionOutput *output = survey->context;
    ValueType *type = survey->binding->key;
    MemoryContext caller = MemoryContextSwitchTo(output->row->scratch);
    const char *label = survey_key(survey);
    if (!label)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", survey->spec->name),
              .hint = "Use the layout 'split'.");
    put_row(output->result,
            type->class == VALUE_OTHER && key_has_identity(type)
                ? key_canonical_text(type->oid, survey->reader->key)
                : label,
            NULL);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(output->row->scratch);
    survey_put_solutions(survey);
    survey->is_stopped = false;
}

/* It has the arguments of predrel.detect. */
SQL_FUNCTION(predrel_shard_detect)
{
    Survey *survey = survey_for_detect(fcinfo);
    survey->visit = detect_and_name_key;
    /* A key whose rows here all lie outside the window would go unnamed. */
    survey->reads_all_times = true;
    survey_run(survey);

    put_report((ReturnSetInfo *)fcinfo->resultinfo, &(Report){survey->tally}, survey->spec);
    return (Datum)0;
}

typedef struct Sending {
    ReturnSetInfo *result;
    const Spec *spec;
    ArrayType *keys;
    Moment as_of;
    bool condenses;

    Load *load;
    RunReader *reader;
    int process;
    MemoryContext batch_memory;
    BatchWriter batch;
} Sending;

static void send_batch(Sending *sending)
{
    MemoryContext caller = MemoryContextSwitchTo(sending->batch_memory);
    if (sending->batch.binding && batch_finish(&sending->batch))
        put_row(sending->result, NULL, &sending->batch.bytes);
    MemoryContextReset(sending->batch_memory);
    batch_writer_init(&sending->batch, sending->load->binding);
    MemoryContextSwitchTo(caller);
}

static void send_row(void *context, const Row *row)
{
    Sending *sending = context;
    MemoryContext caller = MemoryContextSwitchTo(sending->batch_memory);
    Extracted extracted = {
        *row, sending->reader->key,
        row->id == NO_ID ? 0 : id_decode(&sending->load->ids->codecs[sending->process], row->id),
        row->id != NO_ID};
    batch_write(&sending->batch, sending->process, &extracted);
    MemoryContextSwitchTo(caller);
    if (sending->batch.row_count == BATCH_ROWS)
        send_batch(sending);
}

static void send_streams(Sending *sending, SlotSet processes)
{
    RowReader *rows = &sending->reader->rows;
    FOR_SLOTS (process, processes) {
        const Shaping *shaping = &spec_process(sending->spec, (int)process)->shaping;
        sending->process = (int)process;
        if (shaping->readings && sending->condenses)
            stream_condense(rows, (int)process, shaping, sending->load->ids->orders[process],
                            send_row, sending);
        else
            row_reader_walk(rows, (int)process, shaping->readings, send_row, sending);
    }
}

static void read_and_send(void *context)
{
    Sending *sending = context;
    const Binding *binding = binding_new(sending->spec);
    Selection selection = selection_of_all(binding);
    Report report = {.is_wide = binding->format.is_wide};
    selection.keys = sending->keys && binding->key ? keys_parse(binding->key, sending->keys) : NULL;
    FOR_SLOTS (process, selection.processes) {
        selection.cuts[process].to = sending->as_of;
        report.integer_ids |= binding->ids[process] && binding->ids[process]->class == VALUE_INTEGER
                                  ? SLOT_BIT(process)
                                  : 0;
    }
    sending->load = load_new(binding, &selection, NULL);
    load_sources(sending->load);
    memcpy(report.tally.counts, sending->load->counts, sizeof(report.tally.counts));
    report.tally.saw_all_rows = !sending->load->missed_rows;
    put_report(sending->result, &report, sending->spec);

    sending->reader = load_read(sending->load);
    sending->batch_memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel batch", ALLOCSET_DEFAULT_SIZES);
    send_batch(sending);
    send_streams(sending, sending->reader->shared);
    while (run_reader_next_key(sending->reader))
        send_streams(sending, sending->reader->keyed);
    send_batch(sending);
    load_close(sending->load);
}

SQL_FUNCTION(predrel_shard_rows)
{
    Oid sources[MAX_SLOTS];
    require_argument(fcinfo, 1, "definition");
    for (int process = 0; process < MAX_SLOTS; process++)
        sources[process] = PG_ARGISNULL(2) ? InvalidOid : PG_GETARG_OID(2);
    InitMaterializedSRF(fcinfo, 0);
    Sending sending = {
        (ReturnSetInfo *)fcinfo->resultinfo,
        spec_from_definition(required_text(fcinfo, 0, "spec"), PG_GETARG_JSONB_P(1), sources),
        PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3),
        optional_moment(fcinfo, 4, MOMENT_FUTURE), !PG_ARGISNULL(5) && PG_GETARG_BOOL(5)};
    progress_run(sending.spec, read_and_send, &sending);
    return (Datum)0;
}
