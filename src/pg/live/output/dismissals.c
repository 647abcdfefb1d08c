#include "pg/live/output/dismissals.h"

#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/live/catalog/monitor.h"
#include "pg/types/datums.h"

/* The columns of predrel._dismissed after the first. */
static const int kept_columns[] = {SOLUTION_KEY,   SOLUTION_FINISH, SOLUTION_ID,   SOLUTION_SPAN,
                                   SOLUTION_SPANS, SOLUTION_IDS,    SOLUTION_SLOTS};

typedef struct Watch {
    int32 monitor; /* 0 if nothing is to be noted */
    Moment from;   /* no repair reaches a row that ends earlier */
    AttrNumber columns[lengthof(kept_columns)];
} Watch;

static Watch watch_table(Relation table)
{
    const Monitor *monitor = monitor_find(RelationGetRelationName(table));
    if (!monitor || monitor->fault || monitor->live.relation != RelationGetRelid(table))
        return (Watch){0};
    Watch watch = {monitor->stored.id,
                   DatumGetTimestampTz(
                       call_as_extension("SELECT predrel._repairable_from($1)", 1, (Oid[]){INT4OID},
                                         (Datum[]){Int32GetDatum(monitor->stored.id)}, NULL))};
    for (size_t i = 0; i < lengthof(kept_columns); i++)
        watch.columns[i] = get_attnum(
            monitor->live.relation,
            NameStr(TupleDescAttr(monitor->live.solution->tts_tupleDescriptor, kept_columns[i])
                        ->attname));
    return watch;
}

static void note_row(const Watch *watch, TupleTableSlot *row)
{
    NullableDatum values[1 + lengthof(kept_columns)] = {{Int32GetDatum(watch->monitor)}};
    for (size_t i = 0; i < lengthof(kept_columns); i++)
        values[i + 1].value = slot_getattr(row, watch->columns[i], &values[i + 1].isnull);
    NullableDatum *key = &values[1];
    const NullableDatum *finish = &values[2];
    if (finish->isnull || DatumGetTimestampTz(finish->value) < watch->from)
        return;
    *key = key->isnull ? nullable_text("") : *key;
    OwnTable table = own_table_open(TABLE_DISMISSED, RowExclusiveLock);
    own_table_insert(&table, lengthof(values), values);
    own_table_close(&table);
}

static void note_all_rows(const Watch *watch, Relation table)
{
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    TupleTableSlot *row = table_slot_create(table, NULL);
    TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
    while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        note_row(watch, row);
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
    UnregisterSnapshot(snapshot);
}

SQL_FUNCTION(predrel_note_dismissal)
{
    const TriggerData *trigger = (const TriggerData *)fcinfo->context;
    Watch *watch = fcinfo->flinfo->fn_extra;
    if (!CALLED_AS_TRIGGER(fcinfo) ||
        !(TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event) ||
          (TRIGGER_FIRED_BY_DELETE(trigger->tg_event) && TRIGGER_FIRED_AFTER(trigger->tg_event) &&
           TRIGGER_FIRED_FOR_ROW(trigger->tg_event))))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("predrel._note_dismissal is only for the triggers of a live table"));
    if (live_table_is_withdrawing(RelationGetRelid(trigger->tg_relation)))
        return PointerGetDatum(NULL);
    if (!watch) {
        watch = fcinfo->flinfo->fn_extra =
            MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(Watch));
        *watch = watch_table(trigger->tg_relation);
    }
    if (watch->monitor && TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
        note_all_rows(watch, trigger->tg_relation);
    else if (watch->monitor)
        note_row(watch, trigger->tg_trigslot);
    return PointerGetDatum(NULL);
}

void dismissal_forget(const MonitorRow *monitor, int64 solution_id)
{
    call_as_extension("DELETE FROM predrel._dismissed WHERE monitor = $1 AND solution_id = $2", 2,
                      (Oid[]){INT4OID, INT8OID},
                      (Datum[]){Int32GetDatum(monitor->id), Int64GetDatum(solution_id)}, NULL);
}

bool dismissal_update(const MonitorRow *monitor, const TupleTableSlot *solution)
{
    return DatumGetBool(
        call_as_extension("UPDATE predrel._dismissed SET slots = $3 WHERE monitor = $1 AND "
                          "solution_id = $2 RETURNING true",
                          3, (Oid[]){INT4OID, INT8OID, JSONBOID},
                          (Datum[]){Int32GetDatum(monitor->id), solution->tts_values[SOLUTION_ID],
                                    solution->tts_values[SOLUTION_SLOTS]},
                          NULL));
}
