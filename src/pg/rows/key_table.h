/* Numbers the keys of one run. Keys that are equal but differ in their bytes get two numbers. */
#pragma once

#include "pg/rows/value_type.h"

#include "core/base/vector.h"

typedef struct KeyEntry {
    uint64 image;  /* the Datum if it is passed by value, or else a hash of the bytes */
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
uint32 key_table_find_slowly(KeyTable *table, Datum key);

static inline uint64 key_table_home(const KeyTable *table, uint64 image)
{
    return image * UINT64CONST(0x9E3779B97F4A7C15) >> table->shift;
}

/* Adds the key if it is new. */
static inline uint32 key_table_find(KeyTable *table, Datum key)
{
    const KeyEntry *entry = &table->entries[key_table_home(table, key)];
    if (entry->image == key && entry->number != 0 && table->type->by_value)
        return entry->number;
    return key_table_find_slowly(table, key);
}
