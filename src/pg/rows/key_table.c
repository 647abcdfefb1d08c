#include "pg/rows/key_table.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#define INITIAL_SHIFT 60

static size_t entry_count(const KeyTable *table)
{
    return (size_t)1 << (64 - table->shift);
}

void key_table_init(KeyTable *table, ValueType *type)
{
    *table = (KeyTable){.type = type, .shift = INITIAL_SHIFT};
    table->entries = NEW_ARRAY(KeyEntry, entry_count(table));
    if (type && !type->by_value)
        table->copies =
            AllocSetContextCreate(CurrentMemoryContext, "predrel keys", ALLOCSET_SMALL_SIZES);
    PUSH(table->keys) = 0;
}

void key_table_clear(KeyTable *table)
{
    memset(table->entries, 0, sizeof(KeyEntry) * entry_count(table));
    table->keys.count = 1;
    table->copied_bytes = 0;
    if (table->copies)
        MemoryContextReset(table->copies);
}

static KeyEntry *next_entry(const KeyTable *table, const KeyEntry *entry)
{
    return &table->entries[(entry - table->entries + 1) & (entry_count(table) - 1)];
}

static void grow(KeyTable *table)
{
    KeyEntry *old = table->entries;
    size_t old_count = entry_count(table);
    table->shift--;
    table->entries =
        MemoryContextAllocZero(GetMemoryChunkContext(old), sizeof(KeyEntry) * entry_count(table));
    for (size_t i = 0; i < old_count; i++) {
        KeyEntry *entry = &table->entries[key_table_home(table, old[i].image)];
        while (old[i].number != 0 && entry->number != 0)
            entry = next_entry(table, entry);
        if (old[i].number != 0)
            *entry = old[i];
    }
    pfree(old);
}

typedef struct Bytes {
    const char *data;
    size_t size;
} Bytes;

static Bytes bytes_of(const ValueType *type, Datum key)
{
    const char *value = DatumGetPointer(key);
    return type->length == -1 ? (Bytes){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)}
                              : (Bytes){value, value_size(type, key)};
}

static uint32 find(KeyTable *table, Datum key)
{
    const ValueType *type = table->type;
    Bytes bytes = type->by_value ? (Bytes){"", 0} : bytes_of(type, key);
    uint64 image =
        type->by_value ? key : hash_bytes((const unsigned char *)bytes.data, (int)bytes.size);
    KeyEntry *entry = &table->entries[key_table_home(table, image)];
    for (; entry->number != 0; entry = next_entry(table, entry)) {
        if (entry->image != image)
            continue;
        Bytes known = type->by_value ? bytes : bytes_of(type, table->keys.items[entry->number]);
        if (known.size == bytes.size && memcmp(known.data, bytes.data, bytes.size) == 0)
            return entry->number;
    }

    if (!type->by_value) {
        MemoryContext caller = MemoryContextSwitchTo(table->copies);
        key = type->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(key))
                                 : datumCopy(key, false, type->length);
        table->copied_bytes += GetMemoryChunkSpace(DatumGetPointer(key));
        MemoryContextSwitchTo(caller);
    }
    *entry = (KeyEntry){image, table->keys.count};
    PUSH(table->keys) = key;
    /* A small table stays sparse, so that nearly every key is at its home. */
    if ((size_t)table->keys.count * (table->keys.count < 512 ? 8 : 2) > entry_count(table))
        grow(table);
    return table->keys.count - 1;
}

uint32 key_table_find_slowly(KeyTable *table, Datum key)
{
    if (table->type->length != -1 ||
        !(VARATT_IS_EXTERNAL(DatumGetPointer(key)) || VARATT_IS_COMPRESSED(DatumGetPointer(key))))
        return find(table, key);
    Datum flat = value_flatten(table->type, key);
    uint32 number = find(table, flat);
    pfree(DatumGetPointer(flat));
    return number;
}
