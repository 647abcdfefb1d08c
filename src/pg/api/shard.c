/* A shard's side: it detects its own keys, or thins its own readings. */
#include "pg/remote/report.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "core/shape/thin_readings.h"
#include "pg/common/result.h"
#include "pg/exec/call.h"
#include "pg/exec/detect_cursor.h"
#include "pg/remote/cuts.h"
#include "pg/rows/key_identity.h"
#include "pg/scan/progress.h"
#include "pg/scan/recent_rows.h"
#include "pg/scan/row_codec.h"
#include "pg/types/arguments.h"

#define BATCH_ROWS 4096

static void put_row(FunctionCallInfo fcinfo, const char *key, const Bytes *payload)
{
    RESULT_PUT(fcinfo, nullable_text(key), NULL_COLUMN, NULL_COLUMN, NULL_COLUMN, NULL_COLUMN,
               nullable_pointer(
                   payload ? cstring_to_text_with_len((const char *)payload->items, payload->count)
                           : NULL));
}

static void put_report(FunctionCallInfo fcinfo, Report *report, const Spec *spec)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    report_code(&codec, report, spec_process_count(spec));
    put_row(fcinfo, "report", &bytes);
}

typedef struct ShardCall {
    FunctionCallInfo fcinfo;
    DetectCursor *cursor;
    bool names_keys;
} ShardCall;

static void name_key(const ShardCall *call)
{
    const KeyCursor *keys = &call->cursor->keys;
    ValueType *type = keys->binding->key;
    MemoryContext caller = MemoryContextSwitchTo(call->cursor->row->scratch);
    const char *label = key_cursor_label(keys);
    if (!label)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", keys->request->spec->name),
              .hint = "Use the layout 'split'.");
    put_row(call->fcinfo,
            type->class == VALUE_OTHER && key_has_identity(type)
                ? key_canonical_text(type->oid, keys->reader->key)
                : label,
            NULL);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(call->cursor->row->scratch);
}

/* Every key that is read is named, even past max_solutions, to be looked for on other shards. */
static void put_keys_and_solutions(void *context)
{
    const ShardCall *call = context;
    const ReturnSetInfo *result = (ReturnSetInfo *)call->fcinfo->resultinfo;
    while (cursor_next_key(call->cursor)) {
        if (call->names_keys)
            name_key(call);
        for (SolutionRow *row; (row = cursor_next_row_of_key(call->cursor));) {
            MemoryContext caller = MemoryContextSwitchTo(row->scratch);
            if (!row->nulls[SHARD_PAYLOAD])
                row->values[SHARD_PAYLOAD] = CStringGetTextDatum(
                    psprintf(INT64_FORMAT " %s", row->finish,
                             text_for_storing(datum_print(JSONBOID, row->values[SHARD_PAYLOAD]))));
            MemoryContextSwitchTo(caller);
            tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
        }
    }
    /* Another shard's keys can depend on it, and the coordinator has no rows to test. */
    if (call->cursor->request.as_of == MOMENT_FUTURE)
        key_cursor_age(&call->cursor->keys);
}

static Datum answer(FunctionCallInfo fcinfo, Request request, bool names_keys)
{
    /* detect promises to name even a key whose rows here all lie outside the window. */
    request.reads_all_times |= names_keys && !request.is_for_episodes;
    DetectCursor *cursor = cursor_new(&request);
    InitMaterializedSRF(fcinfo, 0);
    cursor_run(cursor, put_keys_and_solutions, &(ShardCall){fcinfo, cursor, names_keys});
    put_report(fcinfo, &(Report){cursor->keys.tally}, request.spec);
    return (Datum)0;
}

SQL_FUNCTION(predrel_shard_detect)
{
    return answer(fcinfo, request_from_detect(fcinfo), true);
}

SQL_FUNCTION(predrel_shard_episodes)
{
    return answer(fcinfo, request_from_episodes(fcinfo), true);
}

enum { GIVEN_DEFINITION, GIVEN_SOURCES, GIVEN_COUNT };

typedef struct Asking {
    Request (*read)(FunctionCallInfo fcinfo);
    FunctionCallInfo arguments;
    Request request;
} Asking;

static void read_request(void *context)
{
    Asking *asking = context;
    asking->request = asking->read(asking->arguments);
}

/* Its name differs from the coordinator's, in whose session a shard can be read. */
static Spec *given_spec(FunctionCallInfo fcinfo)
{
    Oid sources[MAX_SLOTS] = {0};
    Datum *given;
    int count;
    require_argument(fcinfo, GIVEN_DEFINITION, "definition");
    require_argument(fcinfo, GIVEN_SOURCES, "sources");
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(GIVEN_SOURCES), REGCLASSOID, sizeof(Oid), true,
                      TYPALIGN_INT, &given, NULL, &count);
    for (int process = 0; process < Min(count, MAX_SLOTS); process++)
        sources[process] = DatumGetObjectId(given[process]);
    return spec_from_definition(
        psprintf("%s in a shard", required_text(fcinfo, GIVEN_COUNT, "spec")),
        PG_GETARG_JSONB_P(GIVEN_DEFINITION), sources);
}

/* Citus keeps a key on one shard, so none is named. */
static Datum answer_given(FunctionCallInfo fcinfo, Request (*read)(FunctionCallInfo fcinfo))
{
    const short count = (short)(PG_NARGS() - GIVEN_COUNT);
    Asking asking = {read, palloc0(SizeForFunctionCallInfo(count))};
    InitFunctionCallInfoData(*asking.arguments, NULL, count, PG_GET_COLLATION(), NULL, NULL);
    memcpy(asking.arguments->args, fcinfo->args + GIVEN_COUNT, sizeof(NullableDatum) * count);
    spec_lend(given_spec(fcinfo), read_request, &asking);
    return answer(fcinfo, asking.request, false);
}

SQL_FUNCTION(predrel_shard_detect_given)
{
    return answer_given(fcinfo, request_from_detect);
}

SQL_FUNCTION(predrel_shard_episodes_given)
{
    return answer_given(fcinfo, request_from_episodes);
}

typedef struct Sending {
    FunctionCallInfo call;
    const Spec *spec;
    ArrayType *keys;
    Moment as_of;
    bool thins;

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
        put_row(sending->call, NULL, &sending->batch.bytes);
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
    if (sending->load->binding->text_signals & SLOT_BIT(sending->process))
        extracted.row.value = (int64)id_decode(&sending->load->ids->texts, row->value);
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
        if (shaping->readings && sending->thins)
            thin_readings(rows, (int)process, shaping, sending->load->ids->orders[process],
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
    Report report = {.is_wide = binding->format.is_wide, .text_signals = binding->text_signals};
    selection.keys = sending->keys && binding->key ? keys_parse(binding->key, sending->keys) : NULL;
    FOR_SLOTS (process, selection.processes) {
        selection.cuts[process] = cut_of_process(sending->spec, (int)process, sending->as_of);
        report.integer_ids |= binding->ids[process] && binding->ids[process]->class == VALUE_INTEGER
                                  ? SLOT_BIT(process)
                                  : 0;
    }
    sending->load = load_new(binding, &selection, NULL);
    load_sources(sending->load, ACT_AS_A_SELECT);
    memcpy(report.tally.counts, sending->load->counts, sizeof(report.tally.counts));
    report.tally.stamps = sending->load->stamps;
    /* The coordinator has no rows of its own to test whether the log is current. */
    if (report.tally.stamps.is_partial && !report.tally.stamps.has_recent)
        report.tally.stamps.has_recent =
            sources_have_recent_row(binding, GetCurrentTransactionStartTimestamp());
    report.tally.stamps.is_partial = false;
    report.tally.saw_all_rows = !sending->load->missed_rows;
    put_report(sending->call, &report, sending->spec);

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
        fcinfo, spec_of_sources(required_text(fcinfo, 0, "spec"), PG_GETARG_JSONB_P(1), sources),
        PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3),
        optional_moment(fcinfo, 4, MOMENT_FUTURE), !PG_ARGISNULL(5) && PG_GETARG_BOOL(5)};
    progress_run(sending.spec, read_and_send, &sending);
    return (Datum)0;
}
