#include "pg/rows/id_store.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#define PLACE_BITS 48
#define KNOWN_TEXT_COUNT 256
#define KNOWN_TEXT_BYTES 54

typedef struct KnownText {
    Id id;
    bool is_set;
    uint8 size;
    char bytes[KNOWN_TEXT_BYTES];
} KnownText;

static int compare_ids(Id a, Id b, void *context)
{
    const IdCodec *codec = context;
    MemoryContext caller = MemoryContextSwitchTo(codec->scratch);
    int order = ApplySortComparator(id_decode(codec, a), false, id_decode(codec, b), false,
                                    &codec->type->order);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(codec->scratch);
    return order;
}

static MemoryContext new_scratch(void)
{
    return AllocSetContextCreate(CurrentMemoryContext, "predrel ids", ALLOCSET_SMALL_SIZES);
}

IdStore *id_store_new(ValueType *const *types, int count, bool has_texts)
{
    IdStore *store = NEW(IdStore);
    MemoryContext scratch = has_texts ? new_scratch() : NULL;
    store->room = (size_t)work_mem * 1024 / 2;
    store->spool = spool_new(store->room, NULL);
    for (int process = 0; process < count; process++) {
        if (types[process] && types[process]->class != VALUE_INTEGER) {
            scratch = scratch ? scratch : new_scratch();
            store->orders[process] = (IdOrder){compare_ids, &store->codecs[process]};
        }
        store->codecs[process] = (IdCodec){types[process], store, scratch};
    }
    if (has_texts) {
        store->texts = (IdCodec){value_type_new(TEXTOID, -1, DEFAULT_COLLATION_OID, "a value"),
                                 store, scratch};
        store->text_order = (IdOrder){compare_ids, &store->texts};
    }
    return store;
}

void id_store_begin_part(IdStore *store, int part, TempFile *file)
{
    ASSERT(store->spool->size == 0 && part < 1 << (63 - PLACE_BITS));
    store->part = part;
    store->spool->file = file;
}

/* The few values of a text signal are read again and again, so they should be in memory. */
void id_store_adopt_part(IdStore *store, int part, TempFile *file, int64 size)
{
    Spool *spool = spool_new(0, file);
    ASSERT(part != store->part);
    spool->size = size;
    if ((size_t)size <= store->room) {
        Spool *copy = spool_new(size, NULL);
        store->room -= size;
        spool_copy(spool, copy);
        spool_close(spool);
        spool = copy;
    }
    while (store->adopted.count <= part)
        PUSH(store->adopted) = NULL;
    store->adopted.items[part] = spool;
}

void id_store_close(IdStore *store)
{
    FOR_EACH (spool, store->adopted)
        if (*spool)
            spool_close(*spool);
    spool_close(store->spool);
}

Id text_encode(IdStore *store, Datum value)
{
    const text *string = (const text *)DatumGetPointer(value);
    if (VARATT_IS_EXTERNAL(string) || VARATT_IS_COMPRESSED(string) ||
        VARSIZE_ANY_EXHDR(string) > KNOWN_TEXT_BYTES)
        return id_encode_slowly(&store->texts, value);
    const int size = (int)VARSIZE_ANY_EXHDR(string);
    if (unlikely(!store->known_texts))
        store->known_texts = MemoryContextAllocZero(GetMemoryChunkContext(store),
                                                    sizeof(KnownText) * KNOWN_TEXT_COUNT);
    KnownText *known =
        &store->known_texts[hash_bytes((const unsigned char *)VARDATA_ANY(string), size) %
                            KNOWN_TEXT_COUNT];
    if (!known->is_set || known->size != size ||
        memcmp(known->bytes, VARDATA_ANY(string), size) != 0) {
        *known = (KnownText){id_encode_slowly(&store->texts, value), true, (uint8)size};
        memcpy(known->bytes, VARDATA_ANY(string), size);
    }
    return known->id;
}

Id id_encode_slowly(const IdCodec *codec, Datum value)
{
    if (codec->type->class == VALUE_INTEGER)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("id " INT64_FORMAT " is out of range", NO_ID),
                errhint("Cast the id to numeric."));

    MemoryContext caller = MemoryContextSwitchTo(codec->scratch);
    Spool *spool = codec->store->spool;
    Id id = (Id)codec->store->part << PLACE_BITS | spool->size;
    value = value_flatten(codec->type, value);
    uint32 size = codec->type->by_value ? sizeof(Datum) : value_size(codec->type, value);
    char *entry = spool_reserve(spool, sizeof(size) + size);
    memcpy(entry, &size, sizeof(size));
    memcpy(entry + sizeof(size), codec->type->by_value ? (void *)&value : DatumGetPointer(value),
           size);
    spool_commit(spool, sizeof(size) + size);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(codec->scratch);
    return id;
}

Datum id_decode(const IdCodec *codec, Id id)
{
    if (codec->type->class == VALUE_INTEGER)
        return Int64GetDatum(id);
    const int part = (int)(id >> PLACE_BITS);
    const int64 place = id % ((int64)1 << PLACE_BITS);
    const IdStore *store = codec->store;
    Spool *spool = part == store->part ? store->spool : store->adopted.items[part];
    uint32 size;
    Datum value;
    memmove(&size, spool_read(spool, place, sizeof(size), &size), sizeof(size));
    void *bytes = codec->type->by_value ? (void *)&value : palloc(size);
    memmove(bytes, spool_read(spool, place + (int64)sizeof(size), size, bytes), size);
    return codec->type->by_value ? value : PointerGetDatum(bytes);
}

char *id_print(const IdCodec *codec, Id id)
{
    return id == NO_ID || codec->type->is_hidden ? NULL
                                                 : value_print(codec->type, id_decode(codec, id));
}
