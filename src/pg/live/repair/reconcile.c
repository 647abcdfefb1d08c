#include "pg/live/repair/reconcile.h"

#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/live/same_episode.h"
#include "pg/live/output/cleared_row.h"
#include "pg/live/output/dismissals.h"
#include "pg/types/datums.h"

enum { ROW_SIDE = BUFFER_COLUMNS, ROW_RANK, ROW_COLUMNS };
/* Equal rows come in this order. */
enum { SIDE_DISMISSED, SIDE_OLD, SIDE_NEW };

typedef enum Action {
    ACTION_ADD,
    ACTION_UPDATE,
    ACTION_KEEP,
    ACTION_KEEP_FOR_NOW /* The two differ only in what waits for an advance. */
} Action;

/* A reported solution has a number until the comparison gives it the id of its row. */
typedef struct NumberedEntry {
    int64 number;
    LedgerEntry *entry;
} NumberedEntry;

typedef struct Walk {
    const RowComparison *comparison;
    const Pattern *pattern;
    SolutionSink *sink;
    Moment last_spared;
    VECTOR(NumberedEntry) entries;
    TupleTableSlot *row;
    TupleTableSlot *other;
    MemoryContext memory;         /* This is for the rest. */
    VECTOR(MinimalTuple) unequal; /* These are the old and new rows that have no equal. */
} Walk;

/* This takes long to plan, so it names no live table, and all monitors share its plan. */
#define COMPARISON_SQL                                                                             \
    "SELECT *, dense_rank() OVER (ORDER BY predrel.end_latest(span), spans, ids COLLATE \"C\", "   \
    "slots) AS rank "                                                                              \
    "FROM (SELECT *, 1 AS side FROM live WHERE finish IS NOT NULL OR $3"                           \
    "  UNION ALL SELECT $4, span, spans, ids, 'yes', solution_id, NULL, finish, slots, 0"          \
    "    FROM predrel._dismissal WHERE monitor = $6 AND key_hash = hashtext(coalesce($4, ''))"     \
    "    AND key = coalesce($4, '') AND finish >= $1 AND finish <= $2"                             \
    "  UNION ALL SELECT * FROM ("                                                                  \
    "    SELECT DISTINCT ON (solution_id) key, span, spans, ids, verdict, solution_id, start, "    \
    "finish, slots, 2"                                                                             \
    "    FROM (SELECT *, row_number() OVER () AS version FROM solutions) s"                        \
    "    ORDER BY solution_id, version DESC) n WHERE predrel.end_latest(span) BETWEEN $5 AND $2) " \
    "a "                                                                                           \
    "WHERE span IS NOT NULL ORDER BY rank, side, solution_id"

static Tuplestorestate *sort_rows(const RowComparison *comparison)
{
    static SPIPlanPtr plan = NULL;
    static Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, BOOLOID,
                          TEXTOID,        TIMESTAMPTZOID, INT4OID};
    Applier *applier = comparison->applier;
    const Monitor *monitor = applier->monitor;
    const Datum key = applier->key.label;
    const Moment last =
        comparison->takes_ongoing ? MOMENT_FUTURE : moment_previous(comparison->until);
    const NullableDatum arguments[lengthof(types)] = {
        {TimestampTzGetDatum(comparison->since)},         {TimestampTzGetDatum(last)},
        {BoolGetDatum(comparison->takes_ongoing)},        {key, !key},
        {TimestampTzGetDatum(comparison->first_new_end)}, {Int32GetDatum(monitor->stored.id)}};
    Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
    if (!applier->found.rows)
        applier->found.rows = tuplestore_begin_heap(false, false, work_mem);

    /* Under REPEATABLE READ the key's state was visible, and so are its rows. */
    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    setting_override("jit", "off");
    /* A plan that is made while the table is small must not read all of it for good. */
    setting_override("enable_seqscan", "off");
    setting_override("plan_cache_mode", "force_generic_plan");
    SolutionBuffer live = live_table_read_key(&monitor->live, key, comparison->since, last);
    SPI_connect();
    solution_buffer_register(&live, "live");
    solution_buffer_register(&applier->found, "solutions");
    if (!plan)
        plan = spi_keep_plan(COMPARISON_SQL, lengthof(types), types);
    spi_select_into(rows, plan, arguments, NULL, NULL);
    SPI_finish();
    solution_buffer_clear(&live);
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
    const Moment *known_until = walk->comparison->known_until;
    FOR_SLOTS (slot, first_slots(count) & ~walk->pattern->may_lack)
        episode.is_recent |= known_until && episode.spans[slot] &&
                             episode.spans[slot]->start_hi >= known_until[slot];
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
    const Applier *applier = walk->comparison->applier;
    const Delivery *delivery = &applier->delivery;
    const char **names = applier->monitor->live.slot_names;
    const bool is_as_advanced = applier->step->rebuild || delivery->advances_to != MOMENT_PAST ||
                                live_cut(applier->driver) <= delivery->advanced;
    if (is_as_advanced || !new->is_ongoing || !episodes_are_alike(walk->pattern, old, new))
        return false;
    for (int slot = 0; slot < walk->pattern->slot_count; slot++) {
        JsonbContainer *before = slot_object(walk->other, names[slot]);
        JsonbContainer *after = slot_object(walk->row, names[slot]);
        const bool is_open = new->spans[slot] && span_end_is_open(new->spans[slot]);
        if (is_open && new->spans[slot]->end_lo < old->spans[slot]->end_lo)
            return false;
        if ((!is_open || delivery->updates_measures) &&
            (before && after ? compareJsonbContainers(before, after) != 0 : before != after))
            return false;
    }
    return true;
}

static int compare_numbers(const void *a, const void *b, void *unused)
{
    return compare64(((const NumberedEntry *)a)->number, ((const NumberedEntry *)b)->number);
}

static void number_entries(Walk *walk)
{
    FOR_EACH (entry, walk->comparison->applier->driver->reported.entries) {
        PUSH(walk->entries) = (NumberedEntry){entry->solution_id, entry};
        entry->solution_id = UNLISTED_SOLUTION;
    }
    host_sort(walk->entries.items, walk->entries.count, sizeof(NumberedEntry), compare_numbers,
              NULL);
}

/* `solution_id` is that of the solution's row, or UNLISTED_SOLUTION. */
static void write_solution(const Walk *walk, const TupleTableSlot *solution, int64 solution_id,
                           Action action)
{
    const NumberedEntry wanted = {.number = integer_at(solution, SOLUTION_ID)};
    live_table_take_slot(&walk->sink->buffer->monitor->live, solution);
    if (action == ACTION_ADD)
        solution_id = sink_add(walk->sink);
    else if (action == ACTION_UPDATE)
        sink_update(walk->sink, solution_id);
    const NumberedEntry *found = bsearch_arg(&wanted, walk->entries.items, walk->entries.count,
                                             sizeof(NumberedEntry), compare_numbers, NULL);
    if (!found)
        return;
    found->entry->solution_id = solution_id;
    /* With other bounds, the next advance brings the row up to date. */
    if (action == ACTION_KEEP_FOR_NOW)
        found->entry->bounds++;
}

static bool is_on_record(Walk *walk, const Span *span)
{
    const RowComparison *comparison = walk->comparison;
    if (span->end_hi < comparison->record_until)
        return true;
    if (span->start_hi >= comparison->kept_before || span->end_hi >= comparison->kept_until)
        return false;
    walk->last_spared = max64(walk->last_spared, span->end_hi);
    return true;
}

static void write_unequal(Walk *walk, const Episode *new)
{
    const TupleTableSlot *row = open_row(walk->row, new->row);
    const Moment end = span_of(row)->end_hi;
    if (!new->partner) {
        const bool is_early = end < max64(walk->comparison->since, walk->comparison->added_from);
        if (is_early && end >= walk->comparison->since)
            walk->last_spared = max64(walk->last_spared, end);
        write_solution(walk, row, UNLISTED_SOLUTION, is_early ? ACTION_KEEP : ACTION_ADD);
        return;
    }
    const TupleTableSlot *old = open_row(walk->other, new->partner->row);
    Action action = ACTION_UPDATE;
    if (!new->is_ongoing && is_on_record(walk, span_of(old)))
        action = ACTION_KEEP;
    else if (has_only_gone_on(walk, new->partner, new))
        action = ACTION_KEEP_FOR_NOW;
    write_solution(walk, row, integer_at(old, SOLUTION_ID), action);
}

static void drop_old(const Walk *walk, const TupleTableSlot *row)
{
    const LiveTable *live = &walk->sink->buffer->monitor->live;
    const int64 solution_id = integer_at(row, SOLUTION_ID);
    const Moment cleared_at = walk->comparison->cleared_at;
    if (cleared_at == MOMENT_PAST || span_of(row)->start_hi > cleared_at) {
        sink_withdraw(walk->sink, solution_id, span_of(row)->start_lo);
        return;
    }
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    live_table_take_slot(live, row);
    clear_row_at(live->solution, cleared_at);
    MemoryContextSwitchTo(caller);
    sink_update(walk->sink, solution_id);
}

static void pair_unequal(Walk *walk)
{
    Episodes old = {0};
    Episodes new = {0};
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    FOR_EACH (tuple, walk->unequal) {
        const Episode episode = episode_of(walk, *tuple);
        const int64 side = integer_at(walk->other, ROW_SIDE);
        if (side == SIDE_DISMISSED)
            dismissal_forget(&walk->sink->buffer->monitor->stored,
                             integer_at(walk->other, SOLUTION_ID));
        else
            PUSH(*(side == SIDE_OLD ? &old : &new)) = episode;
    }
    episodes_pair(walk->pattern, &old, &new);
    MemoryContextSwitchTo(caller);

    FOR_EACH (episode, old) {
        const TupleTableSlot *row = open_row(walk->other, episode->row);
        if (!episode->partner && !is_on_record(walk, span_of(row)))
            drop_old(walk, row);
    }
    FOR_EACH (episode, new)
        write_unequal(walk, episode);
    ExecClearTuple(walk->row);
    ExecClearTuple(walk->other);
    MemoryContextReset(walk->memory);
    memset(&walk->unequal, 0, sizeof(walk->unequal));
}

static void take_row(Walk *walk, TupleTableSlot *row)
{
    const TupleTableSlot *last =
        walk->unequal.count > 0 ? open_row(walk->other, LAST(walk->unequal)) : NULL;
    const bool is_equal = last && integer_at(last, ROW_RANK) == integer_at(row, ROW_RANK);
    if (is_equal && integer_at(row, ROW_SIDE) == SIDE_NEW &&
        integer_at(last, ROW_SIDE) != SIDE_NEW) {
        write_solution(walk, row,
                       integer_at(last, ROW_SIDE) == SIDE_OLD ? integer_at(last, SOLUTION_ID)
                                                              : UNLISTED_SOLUTION,
                       ACTION_KEEP);
        ExecClearTuple(walk->other);
        pfree(walk->unequal.items[--walk->unequal.count]);
        return;
    }
    /* Past this much, episodes whose ends are far apart are no longer paired. */
    if (last && !is_equal &&
        MemoryContextMemAllocated(walk->memory, false) > (Size)maintenance_work_mem * 1024 / 2)
        pair_unequal(walk);
    MemoryContext caller = MemoryContextSwitchTo(walk->memory);
    MinimalTuple copy = ExecCopySlotMinimalTuple(row);
    PUSH(walk->unequal) = copy;
    MemoryContextSwitchTo(caller);
}

static void compare_with_live_rows(Walk *walk)
{
    const LiveTable *live = &walk->sink->buffer->monitor->live;
    const char *fault = sink_hold_live_table(walk->sink);
    if (fault)
        RAISE(FAULT_UNKNOWN, fault);
    TupleDesc columns = CreateTemplateTupleDesc(ROW_COLUMNS);
    for (AttrNumber column = 1; column <= (AttrNumber)BUFFER_COLUMNS; column++)
        TupleDescCopyEntry(columns, column, live->solution->tts_tupleDescriptor, column);
    TupleDescInitEntry(columns, ROW_SIDE + 1, NULL, INT4OID, -1, 0);
    TupleDescInitEntry(columns, ROW_RANK + 1, NULL, INT8OID, -1, 0);
    Tuplestorestate *rows = sort_rows(walk->comparison);
    TupleTableSlot *row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    walk->row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    walk->other = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    walk->memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel pairs", ALLOCSET_DEFAULT_SIZES);
    while (tuplestore_gettupleslot(rows, true, false, row)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(row);
        take_row(walk, row);
    }
    pair_unequal(walk);
    tuplestore_end(rows);
}

RowComparison comparison_begin(Applier *applier)
{
    LiveDriver *driver = applier->driver;
    const Moment since = max64(max64(live_open_from(driver), driver->progress.final_before),
                               applier->key.earliest_new_end);
    step_become_owner(applier->step);
    driver->reported.entries.count = driver->reported.serials.count = 0;
    applier->found = (SolutionBuffer){&applier->monitor->live, CurrentResourceOwner};
    applier->key.destination = TO_COMPARISON;
    return (RowComparison){.applier = applier,
                           .since = since,
                           .until = MOMENT_FUTURE,
                           .takes_ongoing = true,
                           .first_new_end = since,
                           .record_until = present_record_until(&applier->key.present),
                           .kept_before = MOMENT_PAST,
                           .kept_until = MOMENT_FUTURE,
                           .added_from = MOMENT_PAST,
                           .cleared_at = MOMENT_PAST};
}

Moment comparison_end(const RowComparison *comparison)
{
    Applier *applier = comparison->applier;
    Walk walk = {.comparison = comparison,
                 .pattern = applier->monitor->spec->pattern,
                 .sink = &applier->step->sink,
                 .last_spared = MOMENT_PAST};
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel comparison", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    applier->key.destination = TO_LIVE_TABLE;
    walk.sink->is_revising = comparison->is_revising;
    number_entries(&walk);
    if (comparison->since != MOMENT_FUTURE && !applier->key.is_mute)
        compare_with_live_rows(&walk);
    sink_flush(walk.sink);
    walk.sink->is_revising = false;
    solution_buffer_clear(&applier->found);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
    return walk.last_spared;
}
