#include "pg/live/store/asset_copy.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/rows/key_identity.h"

static const char **texts_of_row(const Spec *spec, TupleTableSlot *row)
{
    const char **texts = NEW_ARRAY(const char *, asset_text_count(spec));
    Datum *values;
    bool *nulls;
    int count = 0;
    if (row) {
        slot_getallattrs(row);
        deconstruct_array(DatumGetArrayTypeP(row->tts_values[ASSET_TEXTS]), TEXTOID, -1, false,
                          TYPALIGN_INT, &values, &nulls, &count);
    }
    for (int i = 0; i < Min(count, asset_text_count(spec)); i++)
        texts[i] = nulls[i] ? NULL : TextDatumGetCString(values[i]);
    return texts;
}

const char **asset_copy_find(const Monitor *monitor, OwnTable *table, const char *identity)
{
    const Datum key[] = {Int32GetDatum(monitor->stored.id), CStringGetTextDatum(identity)};
    return texts_of_row(monitor->spec, own_table_find(table, key));
}

static Datum texts_datum(const Spec *spec, const char *const *texts)
{
    Datum values[MAX_SLOTS + 1];
    bool nulls[MAX_SLOTS + 1];
    int count = asset_text_count(spec);
    for (int i = 0; i < count; i++) {
        nulls[i] = !texts[i];
        values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : 0;
    }
    return PointerGetDatum(
        construct_md_array(values, nulls, 1, &count, (int[]){1}, TEXTOID, -1, false, TYPALIGN_INT));
}

typedef struct Update {
    const Monitor *monitor;
    OwnTable table;
    List *changes;
} Update;

/* `row` is NULL for a key that the copy lacks. An attribute with several rows keeps its value. */
static void update_key(Update *update, AssetChange change, const Asset *asset, TupleTableSlot *row)
{
    const Spec *spec = update->monitor->spec;
    const char **texts = texts_of_row(spec, row);
    bool differs = false;
    change.old_group = asset_group(spec, texts);
    for (int i = 0; i < asset_text_count(spec); i++) {
        const int process = i < spec_process_count(spec) ? i : spec->partition;
        if (process == NO_PARTITION || (asset->repeated & SLOT_BIT(process)))
            continue;
        differs |= !texts_are_equal(texts[i], asset->texts[i]);
        texts[i] = asset->texts[i];
    }
    change.new_group = asset_group(spec, texts);
    if (differs)
        update->changes =
            lappend(update->changes, memcpy(NEW(AssetChange), &change, sizeof(change)));
    if (!differs &&
        (row && DatumGetBool(row->tts_values[ASSET_IS_REPEATED])) == (asset->repeated != 0))
        return;
    const NullableDatum values[] = {{Int32GetDatum(update->monitor->stored.id)},
                                    nullable_text(change.identity),
                                    nullable_text(change.label),
                                    {texts_datum(spec, texts)},
                                    {BoolGetDatum(asset->repeated != 0)}};
    if (!row)
        own_table_insert(&update->table, lengthof(values), values);
    else if (!asset->listed)
        own_table_delete(&update->table, row->tts_tid);
    else
        own_table_update(&update->table, row->tts_tid, ASSET_TEXTS, 2, values + ASSET_TEXTS);
}

List *asset_copy_update(const Monitor *monitor, const Attributes *attributes)
{
    ValueType *type = attributes->binding->key;
    Update update = {monitor, own_table_open(TABLE_ASSET, RowExclusiveLock)};
    bool *is_copied = NEW_ARRAY(bool, attributes->keyed.count);
    bool has_shared = false;
    OwnScan scan =
        own_scan_begin(&update.table, NULL, 1, (Datum[]){Int32GetDatum(monitor->stored.id)});
    for (TupleTableSlot *row; (row = own_scan_next(&scan));) {
        const char *label =
            row->tts_isnull[ASSET_LABEL] ? NULL : TextDatumGetCString(row->tts_values[ASSET_LABEL]);
        const Asset *asset =
            label ? attributes_find(attributes, value_parse(type, label)) : &attributes->shared;
        has_shared |= !label;
        if (label && asset->listed)
            is_copied[asset - attributes->keyed.items] = true;
        update_key(&update,
                   (AssetChange){TextDatumGetCString(row->tts_values[ASSET_IDENTITY]), label},
                   asset, row);
    }
    own_scan_end(&scan);
    if (!has_shared)
        update_key(&update, (AssetChange){NO_KEY_IDENTITY}, &attributes->shared, NULL);
    FOR_EACH (asset, attributes->keyed) {
        if (is_copied[asset - attributes->keyed.items])
            continue;
        const char *label = value_print(type, asset->key);
        update_key(&update, (AssetChange){key_identity(type, asset->key, label), label}, asset,
                   NULL);
    }
    own_table_close(&update.table);
    CommandCounterIncrement();
    return update.changes;
}
