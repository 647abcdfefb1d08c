/* Numbers the keys of one run. Keys that are equal but differ in their bytes get two numbers. */
#pragma once

#include "pg/rows/fingerprint.h"
#include "pg/rows/value_type.h"

#include "core/base/vector.h"

typedef struct KeyEntry {
    Fingerprint print; /* of a key that is passed by value, its Datum and 0 */
    uint32 size;
    uint32 number; /* from 1; 0 marks a free entry */
} KeyEntry;

typedef struct KeyTable {
    ValueType *type;
    MemoryContext copies;
    VECTOR(Datum) keys; /* by number; 0 is no key */
    KeyEntry *entries;
    int shift; /* the table has 2 ^ (64 - shift) entries */
    size_t copied_bytes;
} KeyTable;

void key_table_init(KeyTable *table, ValueType *type);
void key_table_clear(KeyTable *table);
/* Returns 0 for a new key, unless it `adds` that. */
uint32 key_table_find(KeyTable *table, Datum key, bool adds);

static inline KeyEntry *key_table_home(const KeyTable *table, Fingerprint print)
{
    return &table->entries[fingerprint_hash(print) >> table->shift];
}

static inline KeyEntry *key_table_next(const KeyTable *table, const KeyEntry *entry)
{
    return &table->entries[(entry - table->entries + 1) & (UINT64_MAX >> table->shift)];
}

static pg_attribute_always_inline uint32 key_table_peek_by_value(const KeyTable *table, Datum key)
{
    const KeyEntry *entry = key_table_home(table, (Fingerprint){key, 0});
    return likely(entry->print.head == key) ? entry->number : 0;
}

/* The same for nearly all keys that are not new, and quicker. For the others, 0. */
static pg_attribute_always_inline uint32 key_table_peek(const KeyTable *table, Datum key)
{
    const ValueType *type = table->type;
    const char *value = DatumGetPointer(key);
    if (type->by_value)
        return key_table_peek_by_value(table, key);
    if (type->length > 0 || (type->length == -1 && !varlena_is_toasted(value))) {
        const Bytespan bytes =
            type->length > 0 ? (Bytespan){value, type->length} : varlena_bytes(value);
        if (bytes.size <= FINGERPRINT_BYTES) {
            const Fingerprint print = fingerprint_of(bytes);
            for (const KeyEntry *entry = key_table_home(table, print); entry->number != 0;
                 entry = key_table_next(table, entry))
                if (fingerprints_equal(entry->print, print) && entry->size == bytes.size)
                    return entry->number;
        }
    }
    return 0;
}
