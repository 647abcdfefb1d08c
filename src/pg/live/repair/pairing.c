#include "pg/live/repair/pairing.h"

#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/common/integer_sort.h"

enum { PAIR_NUMBER, PAIR_SOLUTION_ID, PAIR_NEEDS_UPDATE, PAIR_START };
static const Oid pair_types[] = {INT8OID, INT8OID, BOOLOID, TIMESTAMPTZOID};

/* One round pairs what the earlier ones left, where both sides have the same likeness. */
static const char round_sql[] =
    "%6$s left%1$d AS (SELECT * FROM left%2$d l WHERE "
    " NOT EXISTS (SELECT FROM pairs%2$d p WHERE p.solution_id = l.solution_id AND l.is_old) AND "
    " NOT EXISTS (SELECT FROM pairs%2$d p WHERE p.number = l.solution_id AND NOT l.is_old)), "
    "ranked%1$d AS (SELECT is_old, solution_id, span, likeness, "
    " row_number() OVER (PARTITION BY is_old, likeness ORDER BY solution_id) AS copy "
    " FROM (SELECT *, ROW(key, %3$s)::text COLLATE \"C\" AS likeness "
    "       FROM left%1$d WHERE NOT is_old OR %4$s) l), "
    "pairs%1$d AS (SELECT n.solution_id AS number, o.solution_id, %5$s AS needs_update "
    " FROM ranked%1$d o JOIN ranked%1$d n USING (likeness, copy) WHERE o.is_old AND NOT "
    "n.is_old), ";

static const struct {
    const char *likeness;
    const char *old_ones;
    const char *needs_update;
} rounds[] = {
    {"spans, ids", "true", "false"},
    /* Before release 2.0.0, a span that ends in an instant was a microsecond shorter. */
    {"ids, ARRAY(SELECT (predrel.start_earliest(s), date_trunc('ms', predrel.end_latest(s))) "
     "FROM unnest(spans) s)",
     "NOT predrel.is_ongoing(span)", "true"},
    /* It has lasted longer, or has another end. */
    {"ids, ARRAY(SELECT predrel.start_earliest(s) FROM unnest(spans) s)",
     "predrel.is_ongoing(span) OR is_recalled", "true"},
    /* What is left of it now that its first rows are gone. */
    {"predrel.end_latest(span)", "predrel.start_latest(span) < $1 AND NOT is_recalled",
     "predrel.is_ongoing(o.span)"},
};

/* Rows to withdraw come first, with the number 0. */
static char *pairing_sql(const char *table)
{
    char *sql = psprintf(
        "WITH left0 AS (SELECT true AS is_old, solution_id, key, span, spans, ids, "
        "  predrel.start_latest(span) < $1 AND predrel.end_latest(span) >= $1 AND "
        "  NOT predrel.is_ongoing(span) AND coalesce(key, '') = ANY ($2) AS is_recalled FROM %s "
        " UNION ALL (SELECT DISTINCT ON (solution_id) false, solution_id, key, span, spans, ids, "
        "false "
        "  FROM (SELECT *, row_number() OVER () AS version FROM solutions) s "
        "  ORDER BY solution_id, version DESC)), "
        "pairs0 AS (SELECT 0::int8 AS number, 0::int8 AS solution_id WHERE false), ",
        table);
    for (int i = 0; i < (int)lengthof(rounds); i++)
        sql = psprintf(round_sql, i + 1, i, rounds[i].likeness, rounds[i].old_ones,
                       rounds[i].needs_update, sql);
    return psprintf(
        "%s pairs AS (TABLE pairs1 UNION ALL TABLE pairs2 UNION ALL TABLE pairs3 UNION ALL TABLE "
        "pairs4) "
        "SELECT *, NULL::timestamptz FROM pairs UNION ALL "
        "SELECT 0, solution_id, false, predrel.start_earliest(span) FROM left4 l WHERE is_old "
        " AND (predrel.start_latest(span) >= $1 OR predrel.is_ongoing(span) OR is_recalled) "
        " AND NOT EXISTS (SELECT FROM pairs4 p WHERE p.solution_id = l.solution_id) ORDER BY 1, 2",
        sql);
}

static bool next_pair(Pairing *pairing)
{
    bool found = tuplestore_gettupleslot(pairing->pairs, true, false, pairing->pair);
    if (found)
        slot_getallattrs(pairing->pair);
    return found;
}

static void open_pairs(Pairing *pairing)
{
    TupleDesc description = CreateTemplateTupleDesc(lengthof(pair_types));
    for (size_t i = 0; i < lengthof(pair_types); i++)
        TupleDescInitEntry(description, (AttrNumber)(i + 1), NULL, pair_types[i], -1, 0);
    pairing->pairs = tuplestore_begin_heap(false, false, work_mem);
    pairing->pair = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
}

static void note_pair(void *sort, TupleTableSlot *solution, int64 solution_id, PairAction action)
{
    if (action != PAIR_ADD)
        integer_sort_put(sort,
                         (Datum[]){solution->tts_values[SOLUTION_ID], Int64GetDatum(solution_id),
                                   BoolGetDatum(action == PAIR_UPDATE), 0});
}

void pairing_run_by_episodes(Pairing *pairing, EpisodePairing episodes)
{
    IntegerSort sort = integer_sort_begin(1, lengthof(pair_types), pair_types);
    episodes.found = &pairing->found;
    episodes.decide = note_pair;
    episodes.context = &sort;
    episode_pairing_run(&episodes);
    solution_buffer_clear(&pairing->found);
    open_pairs(pairing);
    while (integer_sort_next(&sort))
        tuplestore_puttupleslot(pairing->pairs, sort.row);
    integer_sort_end(&sort);
    next_pair(pairing);
}

void pairing_run(Pairing *pairing, SolutionSink *sink, Moment kept_before, Datum recalled_keys)
{
    const Monitor *monitor = sink->buffer->monitor;
    DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
    ParamListInfo parameters = makeParamList(2);
    parameters->params[0] = (ParamExternData){TimestampTzGetDatum(kept_before), false,
                                              PARAM_FLAG_CONST, TIMESTAMPTZOID};
    parameters->params[1] = (ParamExternData){recalled_keys, false, PARAM_FLAG_CONST, TEXTARRAYOID};
    open_pairs(pairing);
    SetTuplestoreDestReceiverParams(receiver, pairing->pairs, CurrentMemoryContext, false, NULL,
                                    NULL);

    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    /* The planner knows nothing of these sizes, and a nested loop would be quadratic. */
    setting_override("enable_nestloop", "off");
    setting_override("jit", "off");
    SPI_connect();
    solution_buffer_register(&pairing->found);
    spi_check(SPI_execute_extended(pairing_sql(monitor->live.name),
                                   &(SPIExecuteOptions){.params = parameters, .dest = receiver}));
    SPI_finish();
    AtEOXact_GUC(true, level);
    solution_buffer_clear(&pairing->found);
    while (next_pair(pairing) && DatumGetInt64(pairing->pair->tts_values[PAIR_NUMBER]) == 0)
        sink_withdraw(sink, DatumGetInt64(pairing->pair->tts_values[PAIR_SOLUTION_ID]),
                      DatumGetTimestampTz(pairing->pair->tts_values[PAIR_START]));
}

int64 pairing_find(Pairing *pairing, int64 number, bool *needs_update)
{
    const TupleTableSlot *pair = pairing->pair;
    ASSERT(!pair || TTS_EMPTY(pair) || DatumGetInt64(pair->tts_values[PAIR_NUMBER]) > 0);
    if (!pair || TTS_EMPTY(pair) || DatumGetInt64(pair->tts_values[PAIR_NUMBER]) != number)
        return NO_SOLUTION_ID;
    int64 solution_id = DatumGetInt64(pair->tts_values[PAIR_SOLUTION_ID]);
    *needs_update = DatumGetBool(pair->tts_values[PAIR_NEEDS_UPDATE]);
    next_pair(pairing);
    return solution_id;
}

void pairing_close(Pairing *pairing)
{
    if (!pairing->pairs)
        return;
    ExecDropSingleTupleTableSlot(pairing->pair);
    tuplestore_end(pairing->pairs);
}
