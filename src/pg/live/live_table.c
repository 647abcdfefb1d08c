#include "pg/live/live_table.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/extension.h"

static TupleDesc describe_buffer(const SolutionRow *row)
{
    static const char *const names[] = {"key", "span", "spans", "ids", "verdict", "solution_id"};
    Oid types[] = {TEXTOID,      row->intervalts,     get_array_type(row->intervalts),
                   TEXTARRAYOID, extension_verdict(), INT8OID};
    TupleDesc description = CreateTemplateTupleDesc(lengthof(names));
    for (size_t i = 0; i < lengthof(names); i++)
        TupleDescInitEntry(description, (AttrNumber)(i + 1), names[i], types[i], -1, 0);
    return description;
}

void solution_buffer_put(SolutionBuffer *buffer, SolutionRow *row, int64 solution_id)
{
    row->values[SOLUTION_COLUMNS] = Int64GetDatum(solution_id);
    row->nulls[SOLUTION_COLUMNS] = false;
    if (!buffer->description)
        buffer->description = describe_buffer(row);
    if (!buffer->rows)
        buffer->rows = tuplestore_begin_heap(false, false, work_mem);
    tuplestore_putvalues(buffer->rows, buffer->description, row->values, row->nulls);
}

void solution_buffer_register(SolutionBuffer *buffer, const SolutionRow *row)
{
    EphemeralNamedRelation relation = NEW(EphemeralNamedRelationData);
    relation->md = (EphemeralNamedRelationMetadataData){
        "solutions", InvalidOid, buffer->description ? buffer->description : describe_buffer(row),
        ENR_NAMED_TUPLESTORE, buffer->rows ? (double)tuplestore_tuple_count(buffer->rows) : 0};
    relation->reldata = buffer->rows;
    SPI_register_relation(relation);
}

static SPIPlanPtr keep_plan(const char *sql, int count, Oid *types)
{
    SPIPlanPtr plan = SPI_prepare_cursor(sql, count, types, CURSOR_OPT_GENERIC_PLAN);
    if (!plan || SPI_keepplan(plan) != 0)
        elog(ERROR, "could not prepare %s", sql);
    return plan;
}

void live_table_prepare(Monitor *monitor)
{
    const char *name = quote_qualified_identifier("predrel_live", monitor->name);
    monitor->live_table =
        get_relname_relid(monitor->name, get_namespace_oid("predrel_live", false));
    monitor->relations = lappend_oid(monitor->relations, monitor->live_table);
    List *sequences =
        OidIsValid(monitor->live_table) ? getOwnedSequences(monitor->live_table) : NIL;
    if (list_length(sequences) != 1)
        RAISE(FAULT_UNKNOWN,
              psprintf("table %s is missing, or solution_id is not its one identity column", name));
    monitor->solution_ids = linitial_oid(sequences);
    monitor->row = solution_row_new(monitor->spec->pattern);

    Oid intervalts = monitor->row->intervalts;
    SPI_connect();
    solution_buffer_register(&(SolutionBuffer){0}, monitor->row);
    monitor->insert = keep_plan(
        psprintf(
            "INSERT INTO %s (key, span, spans, ids, verdict, solution_id) SELECT * FROM solutions",
            name),
        0, NULL);
    monitor->update =
        keep_plan(psprintf("UPDATE %s SET span = $1, spans = $2, ids = $3 WHERE solution_id "
                           "OPERATOR(pg_catalog.=) $4",
                           name),
                  4, (Oid[]){intervalts, get_array_type(intervalts), TEXTARRAYOID, INT8OID});
    SPI_finish();
}

static void notify(const Monitor *monitor, const SolutionBuffer *buffer)
{
    TupleTableSlot *slot = MakeSingleTupleTableSlot(buffer->description, &TTSOpsMinimalTuple);
    bool is_null;
    tuplestore_select_read_pointer(buffer->rows, 0);
    while (tuplestore_gettupleslot(buffer->rows, true, false, slot))
        Async_Notify(monitor->name,
                     psprintf(INT64_FORMAT,
                              DatumGetInt64(slot_getattr(slot, SOLUTION_COLUMNS + 1, &is_null))));
    ExecDropSingleTupleTableSlot(slot);
}

void live_table_insert(const Monitor *monitor, SolutionBuffer *buffer)
{
    if (!buffer->rows)
        return;
    SPI_connect();
    solution_buffer_register(buffer, monitor->row);
    SPI_execute_plan(monitor->insert, NULL, NULL, false, 0);
    if (monitor->notifies)
        notify(monitor, buffer);
    SPI_finish();
    tuplestore_end(buffer->rows);
    buffer->rows = NULL;
}

void live_table_update(const Monitor *monitor, int64 solution_id)
{
    const Datum *row = monitor->row->values;
    SPI_connect();
    SPI_execute_plan(monitor->update,
                     (Datum[]){row[SOLUTION_SPAN], row[SOLUTION_SPANS], row[SOLUTION_IDS],
                               Int64GetDatum(solution_id)},
                     NULL, false, 0);
    SPI_finish();
}
