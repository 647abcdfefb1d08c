#include "pg/rows/key_table.h"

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

static void grow(KeyTable *table)
{
    KeyEntry *old = table->entries;
    size_t old_count = entry_count(table);
    table->shift--;
    table->entries =
        MemoryContextAllocZero(GetMemoryChunkContext(old), sizeof(KeyEntry) * entry_count(table));
    for (size_t i = 0; i < old_count; i++) {
        KeyEntry *entry = key_table_home(table, old[i].print);
        while (old[i].number != 0 && entry->number != 0)
            entry = key_table_next(table, entry);
        if (old[i].number != 0)
            *entry = old[i];
    }
    pfree(old);
}

static Bytespan bytes_of(const ValueType *type, Datum key)
{
    const char *value = DatumGetPointer(key);
    return type->length == -1 ? varlena_bytes(value)
                              : (Bytespan){value, (uint32)value_size(type, key)};
}

static uint32 find(KeyTable *table, Datum key, bool adds)
{
    const ValueType *type = table->type;
    const Bytespan bytes = type->by_value ? (Bytespan){"", 0} : bytes_of(type, key);
    const Fingerprint print = type->by_value ? (Fingerprint){key, 0} : fingerprint_of(bytes);
    KeyEntry *entry = key_table_home(table, print);
    for (; entry->number != 0; entry = key_table_next(table, entry))
        if (fingerprints_equal(entry->print, print) && entry->size == bytes.size &&
            (bytes.size <= FINGERPRINT_BYTES ||
             memcmp(bytes_of(type, table->keys.items[entry->number]).data, bytes.data,
                    bytes.size) == 0))
            return entry->number;
    if (!adds)
        return 0;

    if (!type->by_value) {
        MemoryContext caller = MemoryContextSwitchTo(table->copies);
        key = type->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(key))
                                 : datumCopy(key, false, type->length);
        table->copied_bytes += GetMemoryChunkSpace(DatumGetPointer(key));
        MemoryContextSwitchTo(caller);
    }
    *entry = (KeyEntry){print, bytes.size, table->keys.count};
    PUSH(table->keys) = key;
    /* A small table stays sparse, so that nearly every key is at its home. */
    if ((size_t)table->keys.count * (table->keys.count < 512 ? 8 : 2) > entry_count(table))
        grow(table);
    return table->keys.count - 1;
}

/* A scan, such as that of TimescaleDB's compressed chunks, may leave anything above a short value.
 */
static Datum without_spare_bytes(const ValueType *type, Datum key)
{
    return type->length == sizeof(int64)   ? key
           : type->length == sizeof(int32) ? Int32GetDatum(DatumGetInt32(key))
           : type->length == sizeof(int16) ? Int16GetDatum(DatumGetInt16(key))
                                           : CharGetDatum(DatumGetChar(key));
}

uint32 key_table_find(KeyTable *table, Datum key, bool adds)
{
    if (table->type->by_value)
        return find(table, without_spare_bytes(table->type, key), adds);
    if (table->type->length != -1 || !varlena_is_toasted(DatumGetPointer(key)))
        return find(table, key, adds);
    Datum flat = value_flatten(table->type, key);
    uint32 number = find(table, flat, adds);
    pfree(DatumGetPointer(flat));
    return number;
}
