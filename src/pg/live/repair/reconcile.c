#include "pg/live/repair/reconcile.h"

#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "nodes/params.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/live/live_driver.h"
#include "core/live/same_episode.h"
#include "pg/live/output/cleared_row.h"
#include "pg/live/output/dismissals.h"
#include "pg/types/datums.h"

enum { ROW_SIDE = BUFFER_COLUMNS, ROW_RANK, ROW_IS_KEPT, ROW_COLUMNS };
/* In the order in which equal rows come. */
enum { SIDE_DISMISSED, SIDE_OLD, SIDE_NEW };

static const Oid parameter_types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, BOOLOID,      TEXTOID,
                                      TEXTARRAYOID,   TIMESTAMPTZOID, TEXTARRAYOID, INT4OID};

typedef struct Walk {
    const EpisodePairing *pairing;
    const Pattern *pattern;
    TupleTableSlot *row;
    TupleTableSlot *other;
    MemoryContext memory; /* of the rest, which is for one key */
    Moment since;
    Moment record_until;
    VECTOR(MinimalTuple) unequal; /* old and new ones that have no equal */
} Walk;

static char *old_rows_sql(const EpisodePairing *pairing)
{
    const Monitor *monitor = pairing->sink->buffer->monitor;
    const LiveTable *live = &monitor->live;
    /* The indexes hold a key's hash, since a key can be longer than their entries. */
    const char *key = monitor->binding->key ? "hashtext(key) = hashtext($4) AND key = $4"
                                            : "hashtext(key) IS NULL";
    const char *select =
        psprintf("SELECT key, span, spans, ids, verdict, solution_id, %s, 1 AS side FROM %s WHERE",
                 live->has_episodes ? "start, finish, slots"
                                    : "NULL::timestamptz AS start, NULL::timestamptz AS finish, "
                                      "NULL::jsonb AS slots",
                 live->name);
    const char *dismissed = psprintf(
        "UNION ALL SELECT %s, span, spans, ids, 'yes', solution_id, NULL, finish, slots, 0 "
        "FROM predrel._dismissal WHERE monitor = $8 AND",
        monitor->binding->key ? "key" : "NULL");
    if (pairing->has_one_key)
        return psprintf("%1$s %2$s AND finish >= $1 AND finish <= $2 "
                        "UNION ALL %1$s %2$s AND finish IS NULL AND $3 "
                        "%3$s key_hash = hashtext(coalesce($4, '')) AND key = coalesce($4, '') "
                        "AND finish >= $1 AND finish <= $2",
                        select, key, dismissed);
    return psprintf(monitor->stored.is_maintained ? "%1$s %2$s %3$s finish >= $1 AND %2$s"
                                                  : "%1$s %2$s",
                    select, "($5 IS NULL OR key = ANY ($5))", dismissed);
}

static char *pairing_sql(const EpisodePairing *pairing)
{
    return psprintf(
        "SELECT *, dense_rank() OVER (ORDER BY key COLLATE \"C\", predrel.end_latest(span), spans, "
        "  ids COLLATE \"C\", slots) AS rank, "
        " side = 1 AND predrel.start_latest(span) < $6 AND NOT predrel.is_ongoing(span) AND "
        "  (predrel.end_latest(span) < $6 OR coalesce(key, '') <> ALL (coalesce($7, '{}'))) "
        "FROM (%s UNION ALL SELECT * FROM (SELECT DISTINCT ON (solution_id) key, span, spans, ids, "
        "   verdict, solution_id, start, finish, slots, 2 "
        "  FROM (SELECT *, row_number() OVER () AS version FROM solutions) s "
        "  ORDER BY solution_id, version DESC) n %s) a "
        "WHERE span IS NOT NULL ORDER BY rank, side, solution_id",
        old_rows_sql(pairing),
        pairing->has_one_key ? "WHERE predrel.end_latest(span) BETWEEN $1 AND $2" : "");
}

static Tuplestorestate *sort_rows(const EpisodePairing *pairing, TupleDesc columns)
{
    Monitor *monitor = pairing->sink->buffer->monitor;
    const Moment last_end =
        pairing->takes_ongoing ? MOMENT_FUTURE : moment_previous(pairing->until);
    const NullableDatum values[lengthof(parameter_types)] = {
        {TimestampTzGetDatum(pairing->since)},
        {TimestampTzGetDatum(last_end)},
        {BoolGetDatum(pairing->takes_ongoing)},
        {pairing->key, !pairing->key},
        {pairing->keys, !pairing->keys},
        {TimestampTzGetDatum(pairing->kept_before)},
        {pairing->recalled_keys, !pairing->recalled_keys},
        {Int32GetDatum(monitor->stored.id)}};
    ParamListInfo parameters = makeParamList(lengthof(values));
    for (size_t i = 0; i < lengthof(values); i++)
        parameters->params[i] = (ParamExternData){values[i].value, values[i].isnull,
                                                  PARAM_FLAG_CONST, parameter_types[i]};
    Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
    SPIExecuteOptions options = {parameters, .dest = CreateDestReceiver(DestTuplestore)};
    SetTuplestoreDestReceiverParams(options.dest, rows, CurrentMemoryContext, false, columns,
                                    "a column of the live table has another type");
    if (!pairing->found->rows)
        pairing->found->rows = tuplestore_begin_heap(false, false, work_mem);

    /* Under REPEATABLE READ the key's state was visible, and so are its rows. */
    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    setting_override("jit", "off");
    SPI_connect();
    solution_buffer_register(pairing->found);
    if (pairing->has_one_key) {
        /* A plan that is made while the table is small must not read all of it for good. */
        setting_override("enable_seqscan", "off");
        setting_override("plan_cache_mode", "force_generic_plan");
        if (!monitor->live.pairing)
            monitor->live.pairing = spi_keep_plan(pairing_sql(pairing), lengthof(values),
                                                  unconstify(Oid *, &parameter_types[0]));
        spi_check(SPI_execute_plan_extended(monitor->live.pairing, &options));
    } else
        spi_check(SPI_execute_extended(pairing_sql(pairing), &options));
    SPI_finish();
    AtEOXact_GUC(true, level);
    return rows;
}

static int64 integer_at(const TupleTableSlot *row, int column)
{
    return column == ROW_SIDE ? DatumGetInt32(row->tts_values[column])
                              : DatumGetInt64(row->tts_values[column]);
}

static const Span *span_of(const TupleTableSlot *row)
{
    return DatumGetSpan(row->tts_values[SOLUTION_SPAN]);
}

static TupleTableSlot *open_row(TupleTableSlot *slot, MinimalTuple row)
{
    slot_getallattrs(ExecStoreMinimalTuple(row, slot, false));
    return slot;
}

static Episode episode_of(const Walk *walk, MinimalTuple tuple)
{
    const TupleTableSlot *row = open_row(walk->other, tuple);
    const int count = walk->pattern->slot_count;
    Episode episode = {NEW_ARRAY(const Span *, count), NEW_ARRAY(const char *, count),
                       span_end_is_open(span_of(row)), .row = tuple};
    for (int column = SOLUTION_SPANS; column <= SOLUTION_IDS; column++) {
        Datum element;
        bool is_null;
        if (row->tts_isnull[column])
            continue;
        ArrayIterator each =
            array_create_iterator(DatumGetArrayTypeP(row->tts_values[column]), 0, NULL);
        for (int slot = 0; slot < count && array_iterate(each, &element, &is_null); slot++) {
            if (!is_null && column == SOLUTION_SPANS)
                episode.spans[slot] = DatumGetSpan(element);
            else if (!is_null)
                episode.ids[slot] = TextDatumGetCString(element);
        }
        array_free_iterator(each);
    }
    FOR_SLOTS (slot, walk->pairing->known_until ? first_slots(count) & ~walk->pattern->may_lack : 0)
        episode.is_recent |= episode.spans[slot] &&
                             episode.spans[slot]->start_hi >= walk->pairing->known_until[slot];
    return episode;
}

static JsonbContainer *slot_object(const TupleTableSlot *row, const char *name)
{
    JsonbValue *found =
        row->tts_isnull[SOLUTION_SLOTS] ||
                !JB_ROOT_IS_OBJECT(DatumGetJsonbP(row->tts_values[SOLUTION_SLOTS]))
            ? NULL
            : getKeyJsonValueFromContainer(&DatumGetJsonbP(row->tts_values[SOLUTION_SLOTS])->root,
                                           name, (int)strlen(name), NULL);
    return found && found->type == jbvBinary ? found->val.binary.data : NULL;
}

/* Whether all that has changed is how long it has lasted since the last advance, and its measures
 * so far. */
static bool has_only_gone_on(const Walk *walk, const Episode *old, const Episode *new)
{
    const char **names = walk->pairing->sink->buffer->monitor->live.slot_names;
    if (walk->pairing->is_as_advanced || !new->is_ongoing ||
        !episodes_are_alike(walk->pattern, old, new))
        return false;
    for (int slot = 0; slot < walk->pattern->slot_count; slot++) {
        JsonbContainer *before = slot_object(walk->other, names[slot]);
        JsonbContainer *after = slot_object(walk->row, names[slot]);
        const bool is_open = new->spans[slot] && span_end_is_open(new->spans[slot]);
        if (is_open && new->spans[slot]->end_lo < old->spans[slot]->end_lo)
            return false;
        if ((!is_open || walk->pairing->updates_measures) &&
            (before && after ? compareJsonbContainers(before, after) != 0 : before != after))
            return false;
    }
    return true;
}

static void decide_new(const Walk *walk, const Episode *new)
{
    const EpisodePairing *pairing = walk->pairing;
    TupleTableSlot *row = open_row(walk->row, new->row);
    const bool is_early = span_of(row)->end_hi < walk->since;
    if (!new->partner) {
        pairing->decide(pairing->context, row, UNLISTED_SOLUTION, is_early ? PAIR_KEEP : PAIR_ADD);
        return;
    }
    const TupleTableSlot *old = open_row(walk->other, new->partner->row);
    const bool stays = (is_early && span_of(old)->end_hi < walk->since) ||
                       ((DatumGetBool(old->tts_values[ROW_IS_KEPT]) ||
                         span_of(old)->end_hi < walk->record_until) &&
                        !new->is_ongoing);
    pairing->decide(pairing->context, row, integer_at(old, SOLUTION_ID),
                    stays                                       ? PAIR_KEEP
                    : has_only_gone_on(walk, new->partner, new) ? PAIR_KEEP_FOR_NOW
                                                                : PAIR_UPDATE);
}

static void drop_old(const Walk *walk, const TupleTableSlot *row)
{
    const EpisodePairing *pairing = walk->pairing;
    const int64 solution_id = integer_at(row, SOLUTION_ID);
    const Moment edited_at = moment_add(walk->record_until, -RECORD_MARGIN);
    if (!pairing->is_edit || span_of(row)->start_hi > edited_at) {
        sink_withdraw(pairing->sink, solution_id, span_of(row)->start_lo);
        return;
    }
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    live_table_take_slot(&pairing->sink->buffer->monitor->live, row);
    clear_row_at(pairing->sink->buffer->monitor->live.solution, edited_at);
    MemoryContextSwitchTo(caller);
    sink_update(pairing->sink, solution_id);
}

/* A solution that was still undecided at the end of the record can be added. */
static void begin_key(Walk *walk)
{
    const EpisodePairing *pairing = walk->pairing;
    walk->record_until = pairing->has_one_key ? pairing->record_until : MOMENT_PAST;
    if (pairing->record_of && walk->unequal.count > 0) {
        const TupleTableSlot *row = open_row(walk->other, walk->unequal.items[0]);
        const Datum key = row->tts_isnull[SOLUTION_KEY] ? 0 : row->tts_values[SOLUTION_KEY];
        walk->record_until = pairing->record_of(pairing->record_context, key);
    }
    const Duration undecided = plan_longest_lookahead(pairing->sink->buffer->monitor->plan);
    walk->since = max64(pairing->since, moment_add(walk->record_until, -undecided));
}

static void pair_unequal(Walk *walk)
{
    const EpisodePairing *pairing = walk->pairing;
    Episodes old = {0};
    Episodes new = {0};
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    begin_key(walk);
    FOR_EACH (tuple, walk->unequal) {
        const Episode episode = episode_of(walk, *tuple);
        const int64 side = integer_at(walk->other, ROW_SIDE);
        if (side == SIDE_DISMISSED)
            dismissal_forget(&pairing->sink->buffer->monitor->stored,
                             integer_at(walk->other, SOLUTION_ID));
        else if (!pairing->is_edit || span_of(walk->other)->end_hi >= walk->since)
            PUSH(*(side == SIDE_OLD ? &old : &new)) = episode;
    }
    episodes_pair(walk->pattern, &old, &new);
    MemoryContextSwitchTo(caller);

    FOR_EACH (episode, old) {
        const TupleTableSlot *row = open_row(walk->other, episode->row);
        if (!episode->partner && !DatumGetBool(row->tts_values[ROW_IS_KEPT]) &&
            span_of(row)->end_hi >= max64(walk->since, walk->record_until))
            drop_old(walk, row);
    }
    FOR_EACH (episode, new)
        decide_new(walk, episode);
    ExecClearTuple(walk->row);
    ExecClearTuple(walk->other);
    MemoryContextReset(walk->memory);
    memset(&walk->unequal, 0, sizeof(walk->unequal));
}

static bool is_same_key(const TupleTableSlot *a, const TupleTableSlot *b)
{
    return a->tts_isnull[SOLUTION_KEY] == b->tts_isnull[SOLUTION_KEY] &&
           (a->tts_isnull[SOLUTION_KEY] ||
            datum_image_eq(a->tts_values[SOLUTION_KEY], b->tts_values[SOLUTION_KEY], false, -1));
}

static void take_row(Walk *walk, TupleTableSlot *row)
{
    const EpisodePairing *pairing = walk->pairing;
    const TupleTableSlot *last =
        walk->unequal.count > 0 ? open_row(walk->other, LAST(walk->unequal)) : NULL;
    const bool is_equal = last && integer_at(last, ROW_RANK) == integer_at(row, ROW_RANK);
    if (is_equal && integer_at(row, ROW_SIDE) == SIDE_NEW &&
        integer_at(last, ROW_SIDE) != SIDE_NEW) {
        pairing->decide(pairing->context, row,
                        integer_at(last, ROW_SIDE) == SIDE_OLD ? integer_at(last, SOLUTION_ID)
                                                               : UNLISTED_SOLUTION,
                        PAIR_KEEP);
        ExecClearTuple(walk->other);
        pfree(walk->unequal.items[--walk->unequal.count]);
        return;
    }
    /* Past this much, episodes whose ends are far apart are no longer paired. */
    if (last && !is_equal &&
        (!is_same_key(last, row) ||
         MemoryContextMemAllocated(walk->memory, false) > (Size)maintenance_work_mem * 1024 / 2))
        pair_unequal(walk);
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    MinimalTuple copy = ExecCopySlotMinimalTuple(row);
    PUSH(walk->unequal) = copy;
    MemoryContextSwitchTo(caller);
}

void episode_pairing_run(const EpisodePairing *pairing)
{
    const Monitor *monitor = pairing->sink->buffer->monitor;
    const TupleDescData *buffer = monitor->live.solution->tts_tupleDescriptor;
    const char *fault = live_table_hold(&monitor->live, RowExclusiveLock);
    if (fault)
        RAISE(FAULT_UNKNOWN, fault);
    TupleDesc columns = CreateTemplateTupleDesc(ROW_COLUMNS);
    for (int i = 0; i < ROW_COLUMNS; i++)
        TupleDescInitEntry(columns, (AttrNumber)(i + 1), NULL,
                           i < BUFFER_COLUMNS ? TupleDescAttr((TupleDesc)buffer, i)->atttypid
                           : i == ROW_SIDE    ? INT4OID
                           : i == ROW_RANK    ? INT8OID
                                              : BOOLOID,
                           -1, 0);
    Tuplestorestate *rows = sort_rows(pairing, columns);
    TupleTableSlot *row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    Walk walk = {
        pairing, monitor->spec->pattern, MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple),
        MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple),
        AllocSetContextCreate(CurrentMemoryContext, "predrel pairs", ALLOCSET_DEFAULT_SIZES)};
    while (tuplestore_gettupleslot(rows, true, false, row)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(row);
        take_row(&walk, row);
    }
    pair_unequal(&walk);
    ExecDropSingleTupleTableSlot(row);
    ExecDropSingleTupleTableSlot(walk.row);
    ExecDropSingleTupleTableSlot(walk.other);
    MemoryContextDelete(walk.memory);
    tuplestore_end(rows);
}
