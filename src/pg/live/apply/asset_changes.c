#include "pg/live/apply/asset_changes.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/common/guard.h"
#include "pg/live/apply/rebuild.h"
#include "pg/live/catalog/missed.h"
#include "pg/live/store/asset_copy.h"

List *assets_copy(const Monitor *monitor, Snapshot snapshot)
{
    if (!monitor->spec->attributes)
        return NIL;
    const Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    const Binding *binding = binding_new(monitor->spec);
    PushActiveSnapshot(snapshot ? snapshot : GetLatestSnapshot());
    List *changes = asset_copy_update(monitor, attributes_read(binding));
    PopActiveSnapshot();
    become_caller(caller);
    return changes;
}

static bool has_name(const List *names, const char *name)
{
    const ListCell *cell;
    foreach (cell, names)
        if (texts_are_equal(lfirst(cell), name))
            return true;
    return false;
}

static List *with_name(List *names, const char *name)
{
    return has_name(names, name) ? names : lappend(names, unconstify(char *, name));
}

static void add_label(ArrayBuildState *labels, const char *label)
{
    accumArrayResult(labels, CStringGetTextDatum(label), false, TEXTOID, CurrentMemoryContext);
}

static void add_keys_of_groups(const Monitor *monitor, const List *groups, ArrayBuildState *labels)
{
    OwnTable assets = own_table_open(TABLE_ASSET, AccessShareLock);
    OwnTable states = own_table_open(TABLE_STATE, AccessShareLock);
    OwnScan scan = own_scan_begin(&states, NULL, 1, (Datum[]){Int32GetDatum(monitor->stored.id)});
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));) {
        const char *identity = TextDatumGetCString(row->tts_values[STATE_IDENTITY]);
        if (!row->tts_isnull[STATE_LABEL] &&
            has_name(groups,
                     asset_group(monitor->spec, asset_copy_find(monitor, &assets, identity))))
            add_label(labels, TextDatumGetCString(row->tts_values[STATE_LABEL]));
    }
    own_scan_end(&scan);
    own_table_close(&states);
    own_table_close(&assets);
}

/* Returns false if no key that has had a row is concerned. A key concerns all of its groups. */
static bool choose_keys(const Monitor *monitor, const List *changes, Rebuild *rebuild)
{
    ArrayBuildState *labels = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    const ListCell *cell;
    foreach (cell, changes) {
        const AssetChange *change = lfirst(cell);
        if (!change->label) {
            rebuild->groups = NIL;
            return true;
        }
        if (!own_table_has_row(TABLE_STATE, 2,
                               (Datum[]){Int32GetDatum(monitor->stored.id),
                                         CStringGetTextDatum(change->identity)}))
            continue;
        if (spec_has_groups(monitor->spec))
            rebuild->groups =
                with_name(with_name(rebuild->groups, change->old_group), change->new_group);
        else
            add_label(labels, change->label);
    }
    if (rebuild->groups)
        add_keys_of_groups(monitor, rebuild->groups, labels);
    if (labels->nelems == 0)
        return false;
    const Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    rebuild->keys = keys_parse(monitor->binding->key,
                               DatumGetArrayTypeP(makeArrayResult(labels, CurrentMemoryContext)));
    become_caller(caller);
    return true;
}

typedef struct Copying {
    const Monitor *monitor;
    Snapshot snapshot;
    List *changes;
} Copying;

static void copy(void *context)
{
    Copying *copying = context;
    copying->changes = assets_copy(copying->monitor, copying->snapshot);
}

/* While the attributes can't be read, the monitor goes on with their old values, and is stale. */
static List *copy_or_go_stale(const Monitor *monitor, Snapshot snapshot)
{
    Copying copying = {monitor, snapshot};
    const ErrorData *error = attempt(copy, &copying);
    if (missed_any(&monitor->stored))
        call_as_extension("DELETE FROM predrel._missed WHERE monitor = $1 AND reason = 'attribute'",
                          1, (Oid[]){INT4OID}, (Datum[]){Int32GetDatum(monitor->stored.id)}, NULL);
    if (error)
        missed_note(&monitor->stored,
                    &(Miss){MISS_ATTRIBUTE,
                            psprintf("The attributes keep their old values: %s.", error->message),
                            .hint = "Correct that row in the table of the attributes."});
    return copying.changes;
}

int64 assets_follow(XactBuffer *buffer, Snapshot snapshot)
{
    const Monitor *monitor = buffer->monitor;
    Rebuild rebuild = {
        .is_edit = true, .precedes_queue = true, .unedited = monitor, .snapshot = snapshot};
    if (!choose_keys(monitor, copy_or_go_stale(monitor, snapshot), &rebuild))
        return -1;
    rebuild.history_from = history_exact_start(&monitor->stored);
    return monitor_rebuild(buffer, rebuild);
}
