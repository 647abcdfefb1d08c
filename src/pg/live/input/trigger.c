/*
 * The trigger on a source. It hands each row to the monitors that take its tag. It is a row
 * trigger, the one kind that new partitions inherit and that logical replication fires.
 */
#include "pg/live/apply/held_rows.h"

#include "catalog/partition.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/common/extension.h"
#include "pg/common/subscription.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/catalog/watched.h"
#include "pg/types/datums.h"

typedef struct Recipient {
    Tap *tap;
    int64 last_row; /* A reader can have several reasons to take a row, and takes it once. */
} Recipient;

/* What one statement knows about one table. */
typedef struct Dispatch {
    const Readers *readers; /* This is NULL if the trigger does nothing. */
    Recipient *recipients;  /* These go by reader. */
    AttrNumber
        *tag_columns; /* These go by index. A partition can have its columns in another order. */
    HeldRows *held;   /* This is NULL if no row can be held. */
    AttrNumber *held_columns; /* These go by the columns of the stream index. */
    int64 row;
    bool is_held;     /* The readers that can sleep get the row at hand later, if at all. */
    bool skips_plain; /* The row at hand is one that a plain monitor does not hear of. */
} Dispatch;

/* Then the publisher's state and solutions arrive too, and there is nothing to detect here. */
static bool replicates_monitors(void)
{
    return subscription_has_own_table("_monitor");
}

/* Returns the table that the trigger was made on, or InvalidOid if another trigger acts there. */
static Oid source_of(const TriggerData *trigger)
{
    const char *name = trigger->tg_trigger->tgname;
    const char *suffix = TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "move" : "write";
    const Oid table = RelationGetRelid(trigger->tg_relation);
    /* TimescaleDB copies a hypertable's triggers to its chunks. */
    List *tables = trigger->tg_trigger->tgisclone
                       ? get_partition_ancestors(table)
                       : list_make2_oid(chunk_parent(trigger->tg_relation), table);
    ListCell *cell;
    foreach (cell, tables) {
        Relation relation =
            OidIsValid(lfirst_oid(cell)) ? RelationIdGetRelation(lfirst_oid(cell)) : NULL;
        const bool acts = relation && texts_are_equal(acting_trigger(relation, suffix), name);
        if (relation)
            RelationClose(relation);
        if (acts)
            return lfirst_oid(cell);
    }
    return InvalidOid;
}

static const Readers *readers_to_feed(const TriggerData *trigger)
{
    const Oid table = RelationGetRelid(trigger->tg_relation);
    const Oid source = replicates_monitors() ? InvalidOid : source_of(trigger);
    const Readers *readers = OidIsValid(source) ? readers_of(source) : NULL;
    if (readers && readers->all.count > 0 && source != table && !trigger->tg_trigger->tgisclone)
        chunks_note_write(source, trigger);
    if (readers && readers->all.count == 0 && !extension_is_being_restored() &&
        !chunks_note_stray_write(table))
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("trigger \"%s\" belongs to no monitor", trigger->tg_trigger->tgname),
                errhint("Drop the trigger, or call predrel.maintain."));
    return readers;
}

/* Returns false if this transaction has altered one of the columns since it first held a row. */
static bool find_held_columns(Dispatch *dispatch, Relation table)
{
    const StreamIndex *index = &dispatch->held->readers->streams;
    dispatch->held_columns = MemoryContextAlloc(GetMemoryChunkContext(dispatch),
                                                sizeof(AttrNumber) * index->columns.count);
    for (int i = 0; i < index->columns.count; i++) {
        const AttrNumber number = get_attnum(RelationGetRelid(table), index->columns.items[i].name);
        dispatch->held_columns[i] = number;
        if (number <= 0 || TupleDescAttr(RelationGetDescr(table), number - 1)->atttypid !=
                               index->columns.items[i].type)
            return false;
    }
    return true;
}

static Dispatch *begin_statement(const TriggerData *trigger, MemoryContext memory)
{
    const Readers *readers = readers_to_feed(trigger);
    Dispatch *dispatch = MemoryContextAllocZero(memory, sizeof(Dispatch));
    if (!readers || readers->all.count == 0)
        return dispatch;
    commit_expect_rows();
    dispatch->held = held_rows_for(readers);
    if (dispatch->held && !find_held_columns(dispatch, trigger->tg_relation)) {
        held_rows_release(dispatch->held);
        dispatch->held = NULL;
    }
    readers = dispatch->readers = dispatch->held ? dispatch->held->readers : readers;
    dispatch->recipients = MemoryContextAllocZero(memory, sizeof(Recipient) * readers->all.count);
    dispatch->tag_columns = MemoryContextAlloc(memory, sizeof(AttrNumber) * readers->indexes.count);
    for (int i = 0; i < readers->indexes.count; i++)
        dispatch->tag_columns[i] =
            get_attnum(RelationGetRelid(trigger->tg_relation), readers->indexes.items[i].column);
    return dispatch;
}

static void hand_to(Dispatch *dispatch, const ReaderNumbers *numbers, const TriggerData *trigger)
{
    FOR_EACH (number, *numbers) {
        const Reader *reader = &dispatch->readers->all.items[*number];
        Recipient *recipient = &dispatch->recipients[*number];
        if (recipient->last_row == dispatch->row ||
            (dispatch->skips_plain && !reader->can_repair) ||
            (dispatch->is_held && reader->can_sleep))
            continue;
        recipient->last_row = dispatch->row;
        tap_take_row(&recipient->tap, reader, trigger, GetMemoryChunkContext(dispatch));
    }
}

static void hand_on_by_tag(Dispatch *dispatch, TupleTableSlot *row, const TriggerData *trigger)
{
    for (int i = 0; i < dispatch->readers->indexes.count; i++) {
        bool is_null;
        const Datum tag = slot_getattr(row, dispatch->tag_columns[i], &is_null);
        const ReaderNumbers *numbers =
            is_null ? NULL : readers_of_tag(&dispatch->readers->indexes.items[i], tag);
        if (numbers)
            hand_to(dispatch, numbers, trigger);
    }
}

SQL_FUNCTION(predrel_collect)
{
    const TriggerData *trigger = (const TriggerData *)fcinfo->context;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
        !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("predrel._collect is only for the triggers that predrel.monitor makes"));
    if (!fcinfo->flinfo->fn_extra)
        fcinfo->flinfo->fn_extra = begin_statement(trigger, fcinfo->flinfo->fn_mcxt);
    Dispatch *dispatch = fcinfo->flinfo->fn_extra;
    dispatch->skips_plain = TRIGGER_FIRED_BY_DELETE(trigger->tg_event) &&
                            !subscription_is_applying() && !is_moved(trigger);
    if (!dispatch->readers || (dispatch->skips_plain && !dispatch->readers->hears_deletions))
        return PointerGetDatum(NULL);
    dispatch->row++;
    dispatch->is_held = dispatch->held &&
                        held_rows_take(dispatch->held, trigger->tg_trigslot, dispatch->held_columns,
                                       TRIGGER_FIRED_BY_INSERT(trigger->tg_event));
    if (dispatch->is_held && dispatch->readers->wakeful_count == 0)
        return PointerGetDatum(NULL);
    hand_to(dispatch, &dispatch->readers->of_any_row, trigger);
    hand_on_by_tag(dispatch, trigger->tg_trigslot, trigger);
    if (!TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
        return PointerGetDatum(NULL);
    if (dispatch->held)
        held_rows_take(dispatch->held, trigger->tg_newslot, dispatch->held_columns, false);
    hand_on_by_tag(dispatch, trigger->tg_newslot, trigger);
    return PointerGetDatum(NULL);
}
