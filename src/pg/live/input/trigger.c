/*
 * The trigger on a monitor's sources. It only keeps the columns that the spec needs. It is a row
 * trigger, the one kind that new partitions inherit and that logical replication fires.
 */
#include "pg/live/apply/commit.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/trigger.h"
#include "replication/worker_internal.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/common/extension.h"
#include "pg/live/catalog/chunks.h"
#include "pg/types/datums.h"

#define MAX_RAW_ROWS 4096
#define MAX_RAW_BYTES ((size_t)256 * 1024)

/* What one statement needs to know about one table. */
typedef struct Tap {
    Monitor *monitor; /* NULL if the rows are not to be counted */
    XactBuffer *buffer;
    Watched *watched; /* NULL if the monitor has a fault */
    int column_count;
    int last_column;
    AttrNumber columns[FLEXIBLE_ARRAY_MEMBER];
} Tap;

/* Then the publisher's state and solutions arrive too, and there is nothing to detect here. */
static bool replicates_monitors(void)
{
    XLogRecPtr unused;
    return MySubscription &&
           GetSubscriptionRelState(MySubscription->oid, extension_relation("_monitor"), &unused) !=
               SUBREL_STATE_UNKNOWN;
}

static Monitor *monitor_to_feed(const char *name)
{
    if (replicates_monitors())
        return NULL;
    Monitor *monitor = monitor_find_for_writer(name);
    if (monitor && monitor->stored.was_restored && extension_is_being_restored()) {
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("restored rows are not counted again by the restored monitor of spec \"%s\"",
                       name),
                errhint("If they come from another dump than the monitor, call predrel.refresh."));
        return NULL;
    }
    if (!monitor && !extension_is_being_restored())
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("spec \"%s\" has a trigger here, but no monitor", name),
                errhint("Drop the trigger, or call predrel.monitor."));
    return monitor;
}

static bool holds_rows_of(Relation table, Oid source)
{
    const Oid oid = RelationGetRelid(table);
    return oid == source ||
           (table->rd_rel->relispartition ? list_member_oid(get_partition_ancestors(oid), source)
                                          : is_chunk_of(oid, source));
}

/*
 * Anyone can put this function on a table of their own. Only the monitor's own triggers count.
 * -1 for one on a source that was renamed, or on a chunk that was detached.
 */
static int watched_process(const Monitor *monitor, const TriggerData *trigger)
{
    const MonitorRow *stored = &monitor->stored;
    const Oid table = RelationGetRelid(trigger->tg_relation);
    const int process = pg_strtoint32(trigger->tg_trigger->tgargs[1]) - 1;
    const char *prefix = psprintf("predrel_%d_", stored->id);
    const bool is_on_source = process >= 0 && process < MAX_SLOTS &&
                              holds_rows_of(trigger->tg_relation, stored->sources[process]);
    if (is_on_source && stored->has_triggers &&
        strncmp(trigger->tg_trigger->tgname, prefix, strlen(prefix)) == 0) {
        if (table != stored->sources[process] && !trigger->tg_relation->rd_rel->relispartition)
            chunks_note_write(stored, trigger);
        return process;
    }
    if (is_on_source || !chunks_note_stray_write(stored, table))
        ereport(is_on_source ? WARNING : ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("trigger \"%s\" does not belong to the monitor of spec \"%s\"",
                       trigger->tg_trigger->tgname, stored->name),
                errhint("Drop it. predrel.refresh makes the triggers that the monitor needs."));
    return -1;
}

static Tap *open_tap(const TriggerData *trigger, MemoryContext memory)
{
    Monitor *monitor = monitor_to_feed(trigger->tg_trigger->tgargs[0]);
    int process = monitor ? watched_process(monitor, trigger) : -1;
    XactBuffer *buffer = process >= 0 ? xact_for(monitor) : NULL;
    /* A buffer that is at work keeps the version of the monitor that it began with. */
    monitor = buffer ? buffer->monitor : NULL;
    Watched *watched = monitor && !monitor->fault ? monitor->watched : NULL;
    while (watched && !(watched->source->processes & SLOT_BIT(process)))
        watched++;

    List *columns = watched ? watched->columns : NIL;
    Oid table = RelationGetRelid(trigger->tg_relation);
    Tap *tap =
        MemoryContextAllocZero(memory, sizeof(Tap) + sizeof(AttrNumber) * list_length(columns));
    *tap = (Tap){monitor, buffer, watched, list_length(columns)};
    for (int i = 0; i < tap->column_count; i++) {
        AttrNumber column = list_nth_node(Var, columns, i)->varattno;
        /* A partition or a chunk can have its columns in another order. */
        if (table != watched->source->relation)
            column = get_attnum(table, get_attname(watched->source->relation, column, false));
        tap->columns[i] = column;
        tap->last_column = Max(tap->last_column, column);
    }
    return tap;
}

static Datum copy_value(XactBuffer *buffer, Datum value, int length)
{
    MemoryContext caller = MemoryContextSwitchTo(buffer->raw_memory);
    struct varlena *pointer = (struct varlena *)DatumGetPointer(value);
    value = length == -1 && VARATT_IS_EXTERNAL(pointer)
                ? PointerGetDatum(detoast_external_attr(pointer))
                : datumCopy(value, false, length);
    buffer->raw_size += datumGetSize(value, false, length);
    MemoryContextSwitchTo(caller);
    return value;
}

static void keep_row(const Tap *tap, TupleTableSlot *slot, Change change)
{
    XactBuffer *buffer = tap->buffer;
    RESERVE(buffer->values, buffer->values.count + tap->column_count);
    NullableDatum *values = buffer->values.items + buffer->values.count;
    slot_getsomeattrs(slot, tap->last_column);
    for (int i = 0; i < tap->column_count; i++) {
        int column = tap->columns[i] - 1;
        Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, column);
        values[i] = (NullableDatum){slot->tts_values[column], slot->tts_isnull[column]};
        if (!attribute->attbyval && !values[i].isnull)
            values[i].value = copy_value(buffer, values[i].value, attribute->attlen);
    }
    PUSH(buffer->raw) = (RawRow){tap->watched, xact_tag(), change, buffer->values.count};
    buffer->values.count += tap->column_count;
}

/* The new partition can lie outside the source, and then the next INSERT is another row's. */
static bool may_end_a_move(const Tap *tap, const TriggerData *trigger)
{
    const XactBuffer *buffer = tap->buffer;
    if (buffer->raw.count <= buffer->evaluated || LAST(buffer->raw).watched != tap->watched ||
        !TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
        return false;
    return LAST(buffer->raw).change == CHANGE_DELETED ||
           (LAST(buffer->raw).change == CHANGE_GONE &&
            HeapTupleHeaderGetCmin(trigger->tg_trigtuple->t_data) == buffer->moved_by);
}

/* An UPDATE that moves a row to another partition fires DELETE, then INSERT. Replication sets no
 * mark. */
static bool is_moved(const TriggerData *trigger)
{
    return HeapTupleHeaderIndicatesMovedPartitions(trigger->tg_trigtuple->t_data);
}

static void collect(const Tap *tap, const TriggerData *trigger)
{
    XactBuffer *buffer = tap->buffer;
    if (buffer->is_evaluating)
        xact_require_idle(buffer);
    if (may_end_a_move(tap, trigger)) {
        if (HeapTupleHeaderGetCmin(trigger->tg_trigtuple->t_data) == buffer->moved_by)
            LAST(buffer->raw).change = CHANGE_OLD;
        keep_row(tap, trigger->tg_trigslot, CHANGE_NEW);
        return;
    }
    if (buffer->raw.count >= MAX_RAW_ROWS || buffer->raw_size >= MAX_RAW_BYTES)
        xact_evaluate(buffer);
    if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
        keep_row(tap, trigger->tg_trigslot, CHANGE_INSERT);
    else if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)) {
        keep_row(tap, trigger->tg_trigslot, CHANGE_OLD);
        keep_row(tap, trigger->tg_newslot, CHANGE_NEW);
    } else if (buffer->monitor->stored.can_repair && !is_moved(trigger))
        keep_row(tap, trigger->tg_trigslot, CHANGE_REMOVED);
    else {
        keep_row(tap, trigger->tg_trigslot, MySubscription ? CHANGE_DELETED : CHANGE_GONE);
        buffer->moved_by = HeapTupleHeaderGetCmax(trigger->tg_trigtuple->t_data);
    }
}

SQL_FUNCTION(predrel_collect)
{
    const TriggerData *trigger = (const TriggerData *)fcinfo->context;
    Tap *tap = fcinfo->flinfo->fn_extra;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
        !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) || trigger->tg_trigger->tgnargs < 2)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("predrel._collect is only for the triggers that predrel.monitor makes"));
    /* The triggers of a maintained monitor have a third argument. */
    const bool is_deletion = TRIGGER_FIRED_BY_DELETE(trigger->tg_event);
    if (is_deletion && !MySubscription && !is_moved(trigger) && trigger->tg_trigger->tgnargs == 2)
        return PointerGetDatum(NULL);
    if (!tap || (tap->monitor && tap->monitor != tap->buffer->monitor))
        tap = fcinfo->flinfo->fn_extra = open_tap(trigger, fcinfo->flinfo->fn_mcxt);
    if (tap->watched)
        collect(tap, trigger);
    else if (tap->monitor && tap->monitor->is_blocked)
        tap->buffer->lacks_rows = true;
    else if (tap->monitor && (!is_deletion || tap->monitor->stored.can_repair))
        xact_add_miss(tap->buffer, xact_tag(), &(Miss){MISS_BROKEN, tap->monitor->fault});
    return PointerGetDatum(NULL);
}
