#include "pg/live/store/marks.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/tstoreReceiver.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/live/store/history.h"
#include "pg/live/store/load_walk.h"
#include "pg/types/datums.h"

#define STEPS 8
#define WINDOW_PROCESS (-1)

enum {
    MARK_PROCESS,
    MARK_KEY,
    MARK_AT,
    MARK_ROW_HASH,
    MARK_DIGEST,
    MARK_ENDS,
    MARK_ROW_COUNT,
    MARK_IS_NEW,
    MARK_COLUMNS
};

/* Sums are taken modulo 2^63, so it does not matter into how many parts they come. */
#define MODULUS "9223372036854775808"

static Duration step_of(const Monitor *monitor)
{
    return max64(1, monitor->stored.poll / STEPS);
}

PollWindow poll_window(const Monitor *monitor, Moment advanced, Moment through)
{
    const Moment last = advanced == MOMENT_PAST ? through : advanced;
    return (PollWindow){
        moment_round_down(moment_add(last, -monitor->stored.poll), step_of(monitor)), through};
}

static uint64 mix(uint64 hash, int64 word)
{
    hash = (hash ^ (uint64)word) * UINT64CONST(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Only an integer's place in the store is the same in every load. */
static uint64 mix_id(uint64 hash, const IdCodec *codec, Id id)
{
    if (id == NO_ID || codec->type->class == VALUE_INTEGER)
        return mix(hash, id);
    const char *text = id_print(codec, id);
    return mix(hash, (int64)hash_bytes_extended((const unsigned char *)text, (int)strlen(text), 0));
}

static uint64 mix_finally(uint64 hash)
{
    return mix(mix(hash, 1), 2) & INT64_MAX;
}

int64 mark_hash(const Load *load, int process, const Row *row)
{
    const Binding *binding = load->binding;
    const bool is_reading = spec_process(binding->spec, process)->shaping.readings;
    uint64 hash = mix(mix(mix(0, row->span.start_lo), 0), row->span.start_hi);
    hash = mix(hash, is_reading ? row->flags : span_is_instant(&row->span));
    hash = mix_id(hash, &load->ids->codecs[process], row->id);
    if (binding->text_signals & SLOT_BIT(process))
        hash = mix_id(hash, &load->ids->texts, row->value);
    else if (binding->signals & SLOT_BIT(process))
        hash = mix(mix(hash, 0), row->value);
    return (int64)(mix_finally(hash) | 1);
}

uint64 mark_mix_end(uint64 hash, const Span *span)
{
    return mix_finally(mix(mix(mix(hash, span->end_lo), 0), span->end_hi));
}

typedef struct Sum {
    Moment at;
    Moment ends;
    int64 digest;
    int64 row_count;
} Sum;

/* The marks of one stream, as they come. */
typedef struct Marking {
    SeenMarks *marks;
    Sum starts[2]; /* for the old window and the new */
    Sum ends[2];
    int process;
    Datum key;
} Marking;

static const PollWindow *window_of(const SeenMarks *marks, bool is_new)
{
    return is_new ? &marks->new_window : &marks->old_window;
}

static void put_mark(const SeenMarks *marks, bool is_new, int process, Datum label, Sum sum,
                     int64 row_hash)
{
    Datum values[MARK_COLUMNS] = {Int32GetDatum(process),       label,
                                  TimestampTzGetDatum(sum.at),  Int64GetDatum(row_hash),
                                  Int64GetDatum(sum.digest),    TimestampTzGetDatum(sum.ends),
                                  Int64GetDatum(sum.row_count), BoolGetDatum(is_new)};
    tuplestore_putvalues(marks->rows, marks->columns, values, (bool[MARK_COLUMNS]){0});
}

static void put_stream_mark(const Marking *marking, bool is_new, Sum sum, int64 row_hash)
{
    const Binding *binding = marking->marks->monitor->binding;
    const bool has_key = binding->keyed & SLOT_BIT(marking->process);
    put_mark(marking->marks, is_new, marking->process,
             CStringGetTextDatum(has_key ? value_print(binding->key, marking->key) : ""), sum,
             row_hash);
}

static void flush_sum(const Marking *marking, bool is_new, Sum *sum)
{
    if (sum->row_count > 0)
        put_stream_mark(marking, is_new, *sum, 0);
    *sum = (Sum){0};
}

/* It lies on one side of the history's start, wherever that will move. */
static Sum empty_sum(const Monitor *monitor, const PollWindow *window, Moment time)
{
    const Duration lengths[] = {step_of(monitor), history_cell_length(monitor->stored.history)};
    Sum sum = {time < window->from ? MOMENT_PAST : window->from,
               time < window->from ? moment_previous(window->from) : MOMENT_FUTURE};
    for (size_t i = 0; i < lengthof(lengths); i++) {
        const Moment start = moment_round_down(time, lengths[i]);
        sum.at = max64(sum.at, start);
        sum.ends = min64(sum.ends, moment_add(start, lengths[i] - 1));
    }
    return sum;
}

static void add_to_sum(const Marking *marking, bool is_new, Sum *sum, Moment time, uint64 hash)
{
    if (time < sum->at || time > sum->ends || sum->row_count == 0) {
        flush_sum(marking, is_new, sum);
        *sum = empty_sum(marking->marks->monitor, window_of(marking->marks, is_new), time);
    }
    sum->digest = (int64)(((uint64)sum->digest + hash) & INT64_MAX);
    sum->row_count++;
}

static void mark_row(void *context, Load *load, int process, Datum key, const Row *row)
{
    Marking *marking = context;
    const bool is_reading = spec_process(load->binding->spec, process)->shaping.readings;
    int64 hash = 0;
    marking->process = process;
    marking->key = key;
    for (int is_new = 0; is_new <= 1; is_new++) {
        const PollWindow *window = window_of(marking->marks, is_new);
        if (!row) {
            flush_sum(marking, is_new, &marking->starts[is_new]);
            flush_sum(marking, is_new, &marking->ends[is_new]);
            continue;
        }
        const Span *span = &row->span;
        if (window->through == MOMENT_PAST ||
            !cut_keeps(&(Cut){window->from, window->through}, span, is_reading))
            continue;
        hash = hash ? hash : mark_hash(load, process, row);
        if (span->start_lo >= window->from)
            add_to_sum(marking, is_new, &marking->starts[is_new], span->start_lo, hash);
        else
            put_stream_mark(marking, is_new, (Sum){span->start_lo, span->end_hi, 1, 1}, hash);
        /* Setting a finish must not date from the start. */
        if (!is_reading && !span_is_instant(span) &&
            !(span_is_ongoing(span) && span->end_lo <= moment_next(span->start_hi)))
            add_to_sum(marking, is_new, &marking->ends[is_new], span->end_lo,
                       mark_mix_end(hash, span));
    }
}

SeenMarks *marks_new(const Monitor *monitor, PollWindow old_window, PollWindow new_window)
{
    static const struct {
        const char *name;
        Oid type;
    } columns[MARK_COLUMNS] = {{"process", INT4OID},   {"key", TEXTOID},
                               {"at", TIMESTAMPTZOID}, {"row_hash", INT8OID},
                               {"digest", INT8OID},    {"ends", TIMESTAMPTZOID},
                               {"row_count", INT8OID}, {"is_new", BOOLOID}};
    SeenMarks *marks = NEW(SeenMarks);
    *marks = (SeenMarks){monitor, old_window, new_window, CreateTemplateTupleDesc(MARK_COLUMNS),
                         tuplestore_begin_heap(false, false, work_mem)};
    for (int i = 0; i < MARK_COLUMNS; i++)
        TupleDescInitEntry(marks->columns, (AttrNumber)(i + 1), columns[i].name, columns[i].type,
                           -1, 0);
    TupleDescInitEntryCollation(marks->columns, MARK_KEY + 1, C_COLLATION_OID);
    return marks;
}

void marks_add(SeenMarks *marks, Load *load)
{
    load_walk(load, mark_row, &(Marking){marks});
}

/* As the extension's owner, with the computed marks as the table `seen`. */
static void run_with_marks(const Monitor *monitor, const SeenMarks *marks, const char *sql,
                           Moment time, Tuplestorestate *result)
{
    ParamListInfo parameters = makeParamList(3);
    parameters->params[0] =
        (ParamExternData){Int32GetDatum(monitor->stored.id), false, PARAM_FLAG_CONST, INT4OID};
    parameters->params[1] =
        (ParamExternData){TimestampTzGetDatum(time), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};
    parameters->params[2] = (ParamExternData){
        TimestampTzGetDatum(moment_add(marks->old_window.through, -monitor->stored.poll)), false,
        PARAM_FLAG_CONST, TIMESTAMPTZOID};
    SPIExecuteOptions options = {parameters,
                                 .dest = result ? CreateDestReceiver(DestTuplestore) : NULL};
    EphemeralNamedRelationData seen = {{"seen", InvalidOid, marks->columns, ENR_NAMED_TUPLESTORE,
                                        (double)tuplestore_tuple_count(marks->rows)},
                                       marks->rows};
    if (result)
        SetTuplestoreDestReceiverParams(options.dest, result, CurrentMemoryContext, false, NULL,
                                        NULL);
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    setting_override("jit", "off");
    /* The table's statistics are seldom current. */
    setting_override("enable_nestloop", "off");
    SPI_connect();
    SPI_register_relation(&seen);
    spi_check(SPI_execute_extended(sql, &options));
    SPI_finish();
    become_caller(caller);
}

/*
 * Before the history ($2), a mark with fewer rows is taken for retention, unless `poll` covered it
 * at the last advance ($3): then retention could hide a late row. Of the rows with a mark of their
 * own that start there, only those that are gone count: a new one is older than `poll`.
 */
#define DIFFERENCES                                                                                \
    "WITH balance AS ("                                                                            \
    "  SELECT process, key, at, row_hash, max(ends) AS ends, sum(row_count) AS lost"               \
    "  FROM (SELECT process, key, at, row_hash, digest, ends, row_count"                           \
    "        FROM predrel._mark WHERE monitor = $1 AND process >= 0"                               \
    "        UNION ALL SELECT process, key, at, row_hash, -digest, ends, -row_count"               \
    "        FROM seen WHERE NOT is_new) both_sides"                                               \
    "  GROUP BY 1, 2, 3, 4 HAVING sum(digest) % " MODULUS " <> 0) "                                \
    "SELECT process, key,"                                                                         \
    "  min(CASE WHEN row_hash = 0 AND lost > 0 AND ends >= $2 THEN greatest(at, $2) ELSE at END)," \
    "  CASE WHEN at < $2 THEN row_hash ELSE 0 END, 0::bigint, max(ends), 0::bigint, false "        \
    "FROM balance "                                                                                \
    "WHERE CASE WHEN row_hash = 0 THEN ends >= least($2, $3) OR lost <= 0"                         \
    "           ELSE ends >= $2 AND (at >= $2 OR lost > 0) END "                                   \
    "GROUP BY 1, 2, 4"

void marks_compare(SeenMarks *marks, Moment history_from, DifferenceUser use, void *context)
{
    Tuplestorestate *differences = tuplestore_begin_heap(false, false, work_mem);
    TupleTableSlot *row = MakeSingleTupleTableSlot(marks->columns, &TTSOpsMinimalTuple);
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel difference", ALLOCSET_SMALL_SIZES);
    run_with_marks(marks->monitor, marks, DIFFERENCES, history_from, differences);
    while (tuplestore_gettupleslot(differences, true, false, row)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(row);
        const Datum *values = row->tts_values;
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        use(context, &(Difference){
                         DatumGetInt32(values[MARK_PROCESS]), TextDatumGetCString(values[MARK_KEY]),
                         DatumGetTimestampTz(values[MARK_AT]), DatumGetInt64(values[MARK_ROW_HASH]),
                         DatumGetTimestampTz(values[MARK_ENDS])});
        MemoryContextSwitchTo(caller);
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    ExecDropSingleTupleTableSlot(row);
    tuplestore_end(differences);
}

#define REPLACEMENT                                                                                \
    "WITH wanted AS ("                                                                             \
    "  SELECT process, key, at, row_hash, (sum(digest) % " MODULUS ")::bigint AS digest,"          \
    "    max(ends) AS ends, sum(row_count)::bigint AS row_count"                                   \
    "  FROM seen WHERE is_new GROUP BY 1, 2, 3, 4), "                                              \
    "changed AS ("                                                                                 \
    "  SELECT stored.ctid, wanted.*"                                                               \
    "  FROM (SELECT ctid, * FROM predrel._mark WHERE monitor = $1) stored"                         \
    "  FULL JOIN wanted USING (process, key, at, row_hash, digest, ends, row_count)"               \
    "  WHERE stored.ctid IS NULL OR wanted.process IS NULL), "                                     \
    "deleted AS ("                                                                                 \
    "  DELETE FROM predrel._mark m USING changed c WHERE m.ctid = c.ctid AND monitor = $1) "       \
    "INSERT INTO predrel._mark SELECT $1, process, key, at, row_hash, digest, ends, row_count "    \
    "FROM changed WHERE ctid IS NULL"

void marks_store(SeenMarks *marks, Moment checked_from)
{
    put_mark(
        marks, true, WINDOW_PROCESS, CStringGetTextDatum(""),
        (Sum){marks->new_window.from, marks->new_window.through, min64(checked_from, MOMENT_MAX)},
        0);
    run_with_marks(marks->monitor, marks, REPLACEMENT, MOMENT_PAST, NULL);
    tuplestore_end(marks->rows);
    CommandCounterIncrement();
}

StoredMarks marks_read(const Monitor *monitor)
{
    Datum values[4];
    bool nulls[lengthof(values)];
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(
        "SELECT min(at) FILTER (WHERE process < 0), min(ends) FILTER (WHERE process < 0), min(at), "
        " min(digest) FILTER (WHERE process < 0) FROM predrel._mark WHERE monitor = $1",
        1, (Oid[]){INT4OID}, (Datum[]){Int32GetDatum(monitor->stored.id)}, NULL, false, 0));
    heap_deform_tuple(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, values, nulls);
    SPI_finish();
    become_caller(caller);
    return nulls[0]
               ? (StoredMarks){false, {MOMENT_PAST, MOMENT_PAST}, MOMENT_PAST, MOMENT_FUTURE}
               : (StoredMarks){true,
                               {DatumGetTimestampTz(values[0]), DatumGetTimestampTz(values[1])},
                               DatumGetTimestampTz(values[2]),
                               DatumGetInt64(values[3])};
}
