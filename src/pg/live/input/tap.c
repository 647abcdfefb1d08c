#include "pg/live/input/tap.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_subscription.h"
#include "replication/worker_internal.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/common/extension.h"
#include "pg/live/apply/commit.h"

#define MAX_RAW_ROWS 4096
#define MAX_RAW_BYTES ((size_t)256 * 1024)

struct Tap {
    Monitor *monitor; /* This is NULL if the rows are not to be counted. */
    XactBuffer *buffer;
    Watched *watched; /* This is NULL if the monitor has a fault. */
    int column_count;
    int last_column;
    AttrNumber columns[FLEXIBLE_ARRAY_MEMBER];
};

static Monitor *monitor_to_feed(const char *name)
{
    Monitor *monitor = monitor_find_for_writer(name);
    if (!monitor || !monitor->stored.was_restored || !extension_is_being_restored())
        return monitor;
    ereport(
        WARNING, errcode(ERRCODE_WARNING),
        errmsg("restored rows are not counted again by the restored monitor of spec \"%s\"", name),
        errhint("If they come from another dump than the monitor, call predrel.refresh."));
    return NULL;
}

static Tap *open_tap(const Reader *reader, const TriggerData *trigger, MemoryContext memory)
{
    Monitor *monitor = monitor_to_feed(reader->name);
    XactBuffer *buffer = monitor ? xact_for(monitor) : NULL;
    /* A buffer that is at work keeps the version of the monitor that it began with. */
    monitor = buffer ? buffer->monitor : NULL;
    Watched *watched = monitor ? monitor_watched(monitor, reader->process) : NULL;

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

bool is_moved(const TriggerData *trigger)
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

void tap_take_row(Tap **tap, const Reader *reader, const TriggerData *trigger, MemoryContext memory)
{
    if (!*tap || ((*tap)->monitor && (*tap)->monitor != (*tap)->buffer->monitor))
        *tap = open_tap(reader, trigger, memory);
    const Monitor *monitor = (*tap)->monitor;
    if ((*tap)->watched)
        collect(*tap, trigger);
    else if (monitor && monitor->is_blocked)
        (*tap)->buffer->lacks_rows = true;
    else if (monitor && (!TRIGGER_FIRED_BY_DELETE(trigger->tg_event) || reader->can_repair))
        xact_add_miss((*tap)->buffer, xact_tag(), &(Miss){MISS_BROKEN, monitor->fault});
}
