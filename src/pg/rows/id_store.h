/* Turns ids of any type into the integers that the core carries, and back. */
#pragma once

#include "pg/rows/spool.h"
#include "pg/rows/value_type.h"

#include "core/shape/interval.h"

/* An integer stands for itself, and any other value for a part and a place in that one's spool. */
typedef struct IdCodec {
    ValueType *type; /* NULL if the process has no ids */
    struct IdStore *store;
    MemoryContext scratch;
} IdCodec;

typedef struct IdStore {
    Spool *spool; /* takes the new values */
    int part;
    VECTOR(Spool *) adopted; /* by part: those that other processes wrote, or NULL */
    size_t room;             /* for keeping them in memory */
    IdCodec codecs[MAX_SLOTS];
    IdOrder orders[MAX_SLOTS];
    /* The values of text signals are kept in the same way. */
    IdCodec texts;
    IdOrder text_order;
    struct KnownText *known_texts;
} IdStore;

IdStore *id_store_new(ValueType *const *types, int count, bool has_texts);
/* For an empty store whose ids must differ from other processes'. `file` may be NULL. */
void id_store_begin_part(IdStore *store, int part, TempFile *file);
void id_store_adopt_part(IdStore *store, int part, TempFile *file, int64 size);
void id_store_close(IdStore *store);
/* A short text that recurs mostly gets the same Id, and takes no more room. */
Id text_encode(IdStore *store, Datum value);
Id id_encode_slowly(const IdCodec *codec, Datum value);
/* Of an id other than NO_ID. The result is flat, and allocated if it is passed by reference. */
Datum id_decode(const IdCodec *codec, Id id);
/* NULL for NO_ID, and for a hidden id. */
char *id_print(const IdCodec *codec, Id id);

static inline Id id_encode(const IdCodec *codec, Datum value)
{
    Id id = codec->type->class == VALUE_INTEGER ? value_as_integer(codec->type, value) : NO_ID;
    return id != NO_ID ? id : id_encode_slowly(codec, value);
}
