#include "pg/live/catalog/readers.h"

#include "access/xact.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/common/extension.h"
#include "pg/common/invalidation.h"
#include "pg/live/catalog/live_table.h"
#include "pg/live/catalog/tags.h"

typedef struct TagEntry {
    uint64 hash;
    ReaderNumbers readers;
} TagEntry;

static List *cached = NIL;
static Oid announcer = InvalidOid;
static Oid monitor_table = InvalidOid;

/* Plans that read predrel._monitor would be made anew if that table served for this. */
Oid monitor_announcer(void)
{
    return extension_relation("_monitor_id_seq");
}

void monitor_announce_to_writers(void)
{
    CacheInvalidateRelcacheByRelid(monitor_announcer());
    CommandCounterIncrement();
}

void monitor_announce_change(const char *name)
{
    const Oid live_table = live_table_find(name);
    if (OidIsValid(live_table))
        CacheInvalidateRelcacheByRelid(live_table);
    monitor_announce_to_writers();
}

static void forget_readers(Datum unused, Oid relation)
{
    ListCell *cell;
    foreach (cell, cached) {
        Readers *readers = lfirst(cell);
        if (!OidIsValid(relation) || relation == announcer || relation == monitor_table ||
            relation == readers->table)
            readers->is_valid = false;
    }
}

static void free_forgotten(XactEvent event, void *unused)
{
    ListCell *cell;
    if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
        return;
    foreach (cell, cached) {
        Readers *readers = lfirst(cell);
        if (readers->is_valid)
            continue;
        cached = foreach_delete_current(cached, cell);
        MemoryContextDelete(readers->memory);
    }
}

const ReaderNumbers *readers_of_tag(const TagIndex *index, Datum tag)
{
    const uint64 hash = stream_number_add_value(0, index->type, tag);
    const TagEntry *entry = hash_search(index->readers, &hash, HASH_FIND, NULL);
    return entry ? &entry->readers : NULL;
}

/* Returns NULL if the column is gone, or has become one that cannot hold tags. */
static TagIndex *index_for(Readers *readers, const char *column)
{
    FOR_EACH (index, readers->indexes)
        if (strcmp(index->column, column) == 0)
            return index;
    const AttrNumber number = get_attnum(readers->table, column);
    Oid type = InvalidOid;
    Oid collation = InvalidOid;
    if (number > 0)
        get_atttypetypmodcoll(readers->table, number, &type, &(int32){0}, &collation);
    if (!can_be_tag(type, collation))
        return NULL;
    const HASHCTL shape = {
        .keysize = sizeof(uint64), .entrysize = sizeof(TagEntry), .hcxt = readers->memory};
    PUSH(readers->indexes) =
        (TagIndex){column, type,
                   hash_create("predrel tags", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
    return &LAST(readers->indexes);
}

static void add_tag(const TagIndex *index, const char *tag, int reader)
{
    const uint64 hash = stream_number_add(0, tag, strlen(tag));
    bool exists;
    TagEntry *entry = hash_search(index->readers, &hash, HASH_ENTER, &exists);
    if (!exists)
        entry->readers = (ReaderNumbers){0};
    if (entry->readers.count == 0 || LAST(entry->readers) != reader)
        PUSH(entry->readers) = reader;
}

/* Returns false if one of the monitor's processes takes rows of any tag. */
static bool index_reader(Readers *readers, const MonitorRow *monitor, int reader)
{
    for (int process = 0; process < MAX_SLOTS; process++) {
        if (monitor->sources[process] != readers->table)
            continue;
        const JsonbValue *tags =
            monitor->tags ? getIthJsonbValueFromContainer(&monitor->tags->root, process) : NULL;
        const TagIndex *index = tags && tags->type == jbvBinary
                                    ? index_for(readers, json_text_at(tags->val.binary.data, 0))
                                    : NULL;
        if (!index)
            return false;
        for (uint32 place = 1; place < JsonContainerSize(tags->val.binary.data); place++)
            add_tag(index, json_text_at(tags->val.binary.data, place), reader);
    }
    return true;
}

static void add_reader(Readers *readers, const MonitorRow *monitor)
{
    const SlotSet with_rows = monitor_processes_of(monitor, readers->table, true);
    PUSH(readers->all) =
        (Reader){.name = pstrdup(monitor->name),
                 .id = monitor->id,
                 .wakings = monitor->wakings,
                 .process = with_rows ? __builtin_ctzll(with_rows) : -1,
                 .reads_attributes = monitor_processes_of(monitor, readers->table, false) != 0,
                 .has_triggers = monitor->has_triggers,
                 .can_repair = monitor->can_repair};
    if (!monitor->has_triggers)
        return;
    readers->hears_deletions |= monitor->can_repair;
    LAST(readers->all).can_sleep =
        monitor_can_sleep(monitor) && monitor->streams &&
        stream_index_add(&readers->streams, monitor->streams, readers->all.count - 1);
    readers->wakeful_count += !LAST(readers->all).can_sleep;
    if (!index_reader(readers, monitor, readers->all.count - 1))
        PUSH(readers->of_any_row) = readers->all.count - 1;
}

static Readers *find_readers(Oid table)
{
    MemoryContext memory =
        AllocSetContextCreate(TopMemoryContext, "predrel readers", ALLOCSET_START_SMALL_SIZES);
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel monitors", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    Readers *readers = MemoryContextAllocZero(memory, sizeof(Readers));
    ListCell *cell;
    /* It is listed first, to be told of changes meanwhile, and has its table only once it is whole.
     */
    *readers = (Readers){.memory = memory, .is_valid = true};
    cached = lappend(cached, readers);
    MemoryContextSwitchTo(scratch);
    announcer = monitor_announcer();
    monitor_table = extension_relation("_monitor");
    List *monitors = monitor_list();
    Readers whole = {.memory = memory,
                     .table = table,
                     .monitor_table = monitor_table,
                     .streams = {.table = table,
                                 .scratch = AllocSetContextCreate(scratch, "predrel streams",
                                                                  ALLOCSET_DEFAULT_SIZES)}};
    MemoryContextSwitchTo(memory);
    foreach (cell, monitors) {
        const MonitorRow *monitor = lfirst(cell);
        if (monitor_reads(monitor, table))
            add_reader(&whole, monitor);
        for (int process = 0; process < MAX_SLOTS; process++)
            if (OidIsValid(monitor->sources[process]))
                whole.all_sources =
                    list_append_unique_oid(whole.all_sources, monitor->sources[process]);
    }
    whole.is_valid = readers->is_valid;
    *readers = whole;
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return readers;
}

const Readers *readers_of(Oid table)
{
    static const Readers none = {.is_valid = true};
    static bool is_listening = false;
    ListCell *cell;
    if (!is_listening) {
        listen_for_relations(forget_readers);
        RegisterXactCallback(free_forgotten, NULL);
        is_listening = true;
    }
    foreach (cell, cached) {
        const Readers *readers = lfirst(cell);
        if (readers->is_valid && readers->table == table)
            return readers;
        if (readers->is_valid && OidIsValid(readers->table) &&
            !list_member_oid(readers->all_sources, table))
            return &none;
    }
    return find_readers(table);
}
