#include "pg/remote/gather.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/shape/thin_readings.h"
#include "pg/catalog/trust.h"
#include "pg/remote/cuts.h"
#include "pg/remote/report.h"
#include "pg/scan/progress.h"
#include "pg/scan/row_codec.h"

typedef struct ShardAnswers {
    DestReceiver methods;
    const Spec *spec;
    MemoryContext scratch;
    Tally total;

    Load *load; /* for rows */
    Tuplestorestate *solutions;
    TupleTableSlot *solution;
} ShardAnswers;

/* A batch is read with the coordinator's types. */
static void check_types(const Binding *binding, const Report *report, Datum server)
{
    bool differs = report->is_wide && !binding->format.is_wide;
    FOR_SLOTS (process, binding_processes(binding))
        differs |= report->tally.counts[process].kept > 0 &&
                   ((binding->spec->origins[process].expressions[ROLE_ID] &&
                     (binding->ids[process]->class == VALUE_INTEGER) !=
                         (report->integer_ids >> process & 1)) ||
                    ((report->text_signals ^ binding->text_signals) & SLOT_BIT(process)));
    if (differs)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("shard \"%s\" has another type for a stamp, a value or an id of spec \"%s\"",
                       TextDatumGetCString(server), binding->spec->name),
                errhint("Give the columns the same types everywhere."));
}

static void add_report(ShardAnswers *gathering, const bytea *payload, Datum server)
{
    Codec codec = codec_reader(VARDATA_ANY(payload), VARSIZE_ANY_EXHDR(payload));
    Tally *total = &gathering->total;
    Report report = {0};
    report_code(&codec, &report, spec_process_count(gathering->spec));
    if (gathering->load)
        check_types(gathering->load->binding, &report, server);
    for (int process = 0; process < spec_process_count(gathering->spec); process++) {
        /* With the layout by key, every shard reads its own copy of a shared process. */
        if (gathering->solutions && !gathering->spec->origins[process].expressions[ROLE_KEY])
            total->counts[process] = (RowCounts){0};
        row_counts_add(&total->counts[process], &report.tally.counts[process]);
        progress_add_rows(report.tally.counts[process].kept);
    }
    stamp_summary_add(&total->stamps, &report.tally.stamps);
    total->age = Max(total->age, report.tally.age);
    total->has_ended_key |= report.tally.has_ended_key;
    total->saw_all_rows &= report.tally.saw_all_rows;
    total->left_undecided |= report.tally.left_undecided;
    total->gave_up |= report.tally.gave_up;
    total->conflicts |= report.tally.conflicts;
}

/* The server's name follows a shard's columns. */
static bool receive_row(TupleTableSlot *slot, DestReceiver *self)
{
    ShardAnswers *gathering = (ShardAnswers *)self;
    MemoryContext caller = MemoryContextSwitchTo(gathering->scratch);
    slot_getallattrs(slot);
    const bytea *payload = slot->tts_isnull[SHARD_PAYLOAD] || !slot->tts_isnull[SOLUTION_VERDICT]
                               ? NULL
                               : DatumGetByteaPP(slot->tts_values[SHARD_PAYLOAD]);
    if (payload && !slot->tts_isnull[SOLUTION_KEY])
        add_report(gathering, payload, slot->tts_values[SHARD_COLUMNS]);
    else if (payload && gathering->load)
        batch_read(gathering->load, VARDATA_ANY(payload), VARSIZE_ANY_EXHDR(payload));
    else if (gathering->solutions) {
        MemoryContextSwitchTo(gathering->scratch->parent);
        if (!gathering->solution)
            gathering->solution = MakeSingleTupleTableSlot(
                CreateTupleDescCopy(slot->tts_tupleDescriptor), &TTSOpsMinimalTuple);
        tuplestore_puttupleslot(gathering->solutions, slot);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextReset(gathering->scratch);
    return true;
}

typedef struct ShardQuery {
    const char *sql;
    SPIExecuteOptions options;
} ShardQuery;

static void run_shard_query(void *context)
{
    const ShardQuery *query = context;
    SPI_connect();
    spi_check(SPI_execute_extended(query->sql, &query->options));
    SPI_finish();
}

static void run_gathering(ShardAnswers *gathering, const char *sql, int count, const Oid *types,
                          const NullableDatum *arguments)
{
    ParamListInfo parameters = makeParamList(count);
    for (int i = 0; i < count; i++)
        parameters->params[i] =
            (ParamExternData){arguments[i].value, arguments[i].isnull, PARAM_FLAG_CONST, types[i]};
    gathering->methods = receiver_for(receive_row);
    gathering->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel shard row", ALLOCSET_DEFAULT_SIZES);
    gathering->total.saw_all_rows = true;
    progress_set_phase(PHASE_WAITING);
    trust_own_sql(
        run_shard_query,
        &(ShardQuery){sql, {.params = parameters, .read_only = true, .dest = &gathering->methods}});
    MemoryContextDelete(gathering->scratch);
}

/* The call as text that reads the same on any server. */
static char *print_arguments(FunctionCallInfo fcinfo, const OwnArgument *own)
{
    StringInfoData text;
    Oid *types;
    int count;
    int level = NewGUCNestLevel();
    setting_override("datestyle", "ISO");
    setting_override("intervalstyle", "iso_8601");
    get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
    initStringInfo(&text);
    for (int n = 0; n < count; n++) {
        appendStringInfo(&text, "%s%s", n > 0 ? ", " : "",
                         own && own->place == n ? own->sql
                         : PG_ARGISNULL(n)
                             ? "NULL"
                             : quote_literal_cstr(datum_print(types[n], PG_GETARG_DATUM(n))));
    }
    AtEOXact_GUC(true, level);
    return text.data;
}

TupleTableSlot *shards_detect(const Binding *binding, const char *arguments, bool is_cut,
                              Tuplestorestate *solutions, Tally *tally)
{
    ShardAnswers gathering = {.spec = binding->spec, .solutions = solutions};
    binding_check_access(binding);
    run_gathering(&gathering,
                  binding->spec->is_on_citus
                      ? "SELECT * FROM predrel._gather_citus_solutions($1, $2)"
                  : is_cut ? "SELECT * FROM predrel._gather_solutions($1, $2, true)"
                           : "SELECT * FROM predrel._gather_solutions($1, $2)",
                  2, (Oid[]){TEXTOID, TEXTOID},
                  (NullableDatum[]){{CStringGetTextDatum(binding->spec->name)},
                                    {CStringGetTextDatum(arguments)}});
    *tally = gathering.total;
    return gathering.solution;
}

static Load *gather_rows(const Binding *binding, const Selection *selection, bool thins)
{
    ShardAnswers gathering = {.spec = binding->spec, .load = load_new(binding, selection, NULL)};
    NullableDatum arguments[] = {
        {CStringGetTextDatum(binding->spec->name)},
        {UInt64GetDatum(selection->processes)},
        {PointerGetDatum(selection->keys ? keys_print(selection->keys, binding->key) : NULL),
         !selection->keys},
        {TimestampTzGetDatum(selection->cuts[__builtin_ctzll(selection->processes)].to)},
        {BoolGetDatum(thins)},
        {cuts_as_json(binding->spec, selection)}};
    run_gathering(
        &gathering,
        binding->spec->is_on_citus ? "SELECT * FROM predrel._gather_rows($1, $2, $3, $4, $5, $6)"
                                   : "SELECT * FROM predrel._gather_rows($1, $2, $3, $4, $5)",
        lengthof(arguments),
        (Oid[]){TEXTOID, INT8OID, TEXTARRAYOID, TIMESTAMPTZOID, BOOLOID, JSONBOID}, arguments);
    memcpy(gathering.load->counts, gathering.total.counts, sizeof(gathering.total.counts));
    gathering.load->stamps = gathering.total.stamps;
    gathering.load->stamps.is_partial |= selection->processes != binding_processes(binding);
    /* A shard's clock can be ahead of ours. */
    gathering.load->stamps.has_future |= gathering.total.stamps.has_recent;
    gathering.load->missed_rows = !gathering.total.saw_all_rows;
    return gathering.load;
}

/* A process whose readings of one key are mixed in time among several tables, or -1. */
static int find_interleaved(Load *load)
{
    RunReader *reader = load_read(load);
    for (SlotSet processes = reader->shared;; processes = reader->keyed) {
        FOR_SLOTS (process, processes)
            if (spec_process(load->binding->spec, (int)process)->shaping.readings &&
                !stream_parts_follow(&reader->rows, (int)process))
                return (int)process;
        if (!run_reader_next_key(reader))
            return -1;
    }
}

Load *shards_load(const Binding *binding, const Selection *selection)
{
    binding_check_access(binding);
    /* Thinning loses the silences between false readings, in which a formula sees NULL. */
    FOR_EACH (each, binding->spec->pattern->processes)
        if (each->is_used && each->shaping.readings && each->shaping.max_silence != UNBOUNDED)
            return gather_rows(binding, selection, false);
    Load *load = gather_rows(binding, selection, true);
    int process = find_interleaved(load);
    if (process < 0)
        return load;
    ereport(
        NOTICE,
        errmsg("all readings are fetched, because those of process \"%s\" on different servers "
               "are mixed in time",
               spec_process(binding->spec, process)->name),
        binding->spec->is_on_citus
            ? errhint(
                  "Distribute the table by a column that is the same for all readings of a sensor.")
            : errhint("Keep each sensor's readings for a stretch of time in one table."));
    load_close(load);
    return gather_rows(binding, selection, false);
}

bool shards_forward(FunctionCallInfo fcinfo, const char *spec, const OwnArgument *own, int64 *total)
{
    Datum arguments[] = {CStringGetTextDatum(spec),
                         CStringGetTextDatum(get_func_name(fcinfo->flinfo->fn_oid)),
                         CStringGetTextDatum(print_arguments(fcinfo, own))};
    bool is_local;
    SPI_connect();
    spi_check(SPI_execute_with_args("SELECT predrel._forward($1, $2, $3)", lengthof(arguments),
                                    (Oid[]){TEXTOID, TEXTOID, TEXTOID}, arguments, NULL, false, 0));
    *total =
        DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_local));
    SPI_finish();
    return !is_local;
}
