#include "pg/live/apply/tap.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/common/extension.h"
#include "pg/common/subscription.h"
#include "pg/live/apply/buffers.h"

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

static Tap *open_tap(const Reader *reader, MemoryContext memory)
{
    Monitor *monitor = monitor_to_feed(reader->name);
    XactBuffer *buffer = monitor ? buffer_for(monitor) : NULL;
    /* A buffer that is at work keeps the version of the monitor that it began with. */
    monitor = buffer ? buffer->monitor : NULL;
    Watched *watched =
        monitor && reader->process >= 0 ? monitor_watched(monitor, reader->process) : NULL;
    const int count = watched ? list_length(watched->columns) : 0;
    Tap *tap = MemoryContextAllocZero(memory, sizeof(Tap) + sizeof(AttrNumber) * count);
    *tap = (Tap){monitor, buffer, watched, count};
    return tap;
}

static bool must_be_opened(const Tap *tap)
{
    return !tap || (tap->monitor && tap->monitor != tap->buffer->monitor);
}

/* A partition or a chunk can have its columns in another order. */
static void find_columns_in_table(Tap *tap, Oid table)
{
    for (int i = 0; i < tap->column_count; i++) {
        const Oid source = tap->watched->source->relation;
        AttrNumber column = list_nth_node(Var, tap->watched->columns, i)->varattno;
        if (table != source)
            column = get_attnum(table, get_attname(source, column, false));
        tap->columns[i] = column;
        tap->last_column = Max(tap->last_column, column);
    }
}

/* The transaction can have altered the table since it wrote the rows. */
static void find_columns_in_index(Tap *tap, const StreamIndex *index)
{
    for (int i = 0; i < tap->column_count && tap->watched; i++) {
        const Var *column = list_nth_node(Var, tap->watched->columns, i);
        const char *name = get_attname(index->table, column->varattno, true);
        const int place = name ? stream_index_column(index, name) : NO_COLUMN;
        tap->columns[i] = (AttrNumber)place;
        if (place == NO_COLUMN || index->columns.items[place].type != column->vartype)
            tap->watched = NULL;
    }
}

static NullableDatum *room_for_row(const Tap *tap)
{
    XactBuffer *buffer = tap->buffer;
    RESERVE(buffer->values, buffer->values.count + tap->column_count);
    return buffer->values.items + buffer->values.count;
}

static void add_row(const Tap *tap, SubTransactionId tag, Change change)
{
    XactBuffer *buffer = tap->buffer;
    PUSH(buffer->raw) = (RawRow){tap->watched, tag, change, buffer->values.count};
    buffer->values.count += tap->column_count;
}

static void evaluate_if_full(XactBuffer *buffer)
{
    if (buffer->raw.count >= MAX_RAW_ROWS || buffer->raw_size >= MAX_RAW_BYTES)
        xact_evaluate(buffer);
}

Datum copy_column(Datum value, Form_pg_attribute column, MemoryContext memory, size_t *size)
{
    if (column->attbyval)
        return value;
    MemoryContext caller = MemoryContextSwitchTo(memory);
    struct varlena *pointer = (struct varlena *)DatumGetPointer(value);
    value = column->attlen == -1 && VARATT_IS_EXTERNAL(pointer)
                ? PointerGetDatum(detoast_external_attr(pointer))
                : datumCopy(value, false, column->attlen);
    *size += datumGetSize(value, false, column->attlen);
    MemoryContextSwitchTo(caller);
    return value;
}

static void keep_row(const Tap *tap, TupleTableSlot *slot, Change change)
{
    XactBuffer *buffer = tap->buffer;
    NullableDatum *values = room_for_row(tap);
    slot_getsomeattrs(slot, tap->last_column);
    for (int i = 0; i < tap->column_count; i++) {
        const int column = tap->columns[i] - 1;
        values[i] = (NullableDatum){slot->tts_values[column], slot->tts_isnull[column]};
        if (!values[i].isnull)
            values[i].value =
                copy_column(values[i].value, TupleDescAttr(slot->tts_tupleDescriptor, column),
                            buffer->raw_memory, &buffer->raw_size);
    }
    add_row(tap, xact_tag(), change);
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
    ASSERT(buffer);
    if (buffer->is_evaluating)
        xact_require_idle(buffer);
    if (may_end_a_move(tap, trigger)) {
        if (HeapTupleHeaderGetCmin(trigger->tg_trigtuple->t_data) == buffer->moved_by)
            LAST(buffer->raw).change = CHANGE_OLD;
        keep_row(tap, trigger->tg_trigslot, CHANGE_NEW);
        return;
    }
    evaluate_if_full(buffer);
    if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
        keep_row(tap, trigger->tg_trigslot, CHANGE_INSERT);
    else if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)) {
        keep_row(tap, trigger->tg_trigslot, CHANGE_OLD);
        keep_row(tap, trigger->tg_newslot, CHANGE_NEW);
    } else if (buffer->monitor->stored.can_repair && !is_moved(trigger))
        keep_row(tap, trigger->tg_trigslot, CHANGE_REMOVED);
    else {
        keep_row(tap, trigger->tg_trigslot,
                 subscription_is_applying() ? CHANGE_DELETED : CHANGE_GONE);
        buffer->moved_by = HeapTupleHeaderGetCmax(trigger->tg_trigtuple->t_data);
    }
}

/* A rebuild reads the row from its source, unless the monitor cannot run at all. */
static void lose_row(const Tap *tap, SubTransactionId tag, bool is_missed)
{
    const Monitor *monitor = tap->monitor;
    if (monitor && (monitor->is_blocked || !monitor->fault))
        tap->buffer->lacks_rows = true;
    else if (monitor && is_missed)
        xact_add_miss(tap->buffer, tag, &(Miss){MISS_BROKEN, monitor->fault});
}

void tap_take_row(Tap **tap, const Reader *reader, const TriggerData *trigger, MemoryContext memory)
{
    if (must_be_opened(*tap)) {
        Tap *opened = open_tap(reader, memory);
        find_columns_in_table(opened, RelationGetRelid(trigger->tg_relation));
        *tap = opened;
    }
    if (reader->reads_attributes && (*tap)->buffer)
        (*tap)->buffer->has_new_attributes = true;
    if ((*tap)->watched)
        collect(*tap, trigger);
    else if (reader->process >= 0)
        lose_row(*tap, xact_tag(),
                 !TRIGGER_FIRED_BY_DELETE(trigger->tg_event) || reader->can_repair);
}

void tap_take_held_row(Tap **tap, const Readers *readers, int reader, const NullableDatum *row,
                       SubTransactionId tag)
{
    if (must_be_opened(*tap)) {
        Tap *opened = open_tap(&readers->all.items[reader], TopTransactionContext);
        find_columns_in_index(opened, &readers->streams);
        *tap = opened;
    }
    if (!(*tap)->watched) {
        lose_row(*tap, tag, true);
        return;
    }
    evaluate_if_full((*tap)->buffer);
    NullableDatum *values = room_for_row(*tap);
    for (int i = 0; i < (*tap)->column_count; i++)
        values[i] = row[(*tap)->columns[i]];
    add_row(*tap, tag, CHANGE_INSERT);
}
