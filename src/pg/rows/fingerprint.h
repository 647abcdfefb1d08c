/* A value that is passed by reference, as two words that are quick to hash and to compare. */
#pragma once

#include "pg/common/compat.h"

#include "common/hashfn.h"

/* Up to this size, equal fingerprints mean equal bytes. */
#define FINGERPRINT_BYTES 16

typedef struct Bytespan {
    const char *data;
    uint32 size;
} Bytespan;

typedef struct Fingerprint {
    uint64 head;
    uint64 tail;
} Fingerprint;

/* Its bytes are not the value's own. */
static inline bool varlena_is_toasted(const char *value)
{
    return VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value);
}

static inline Bytespan varlena_bytes(const char *value)
{
    return (Bytespan){VARDATA_ANY(value), (uint32)VARSIZE_ANY_EXHDR(value)};
}

/* The first bytes and the last, which may overlap. It tells values of one size apart. */
static pg_attribute_always_inline Fingerprint fingerprint_of(Bytespan bytes)
{
    const unsigned char *data = (const unsigned char *)bytes.data;
    if (bytes.size >= sizeof(uint64)) {
        uint64 head;
        uint64 tail;
        memcpy(&head, data, sizeof(head));
        memcpy(&tail, data + bytes.size - sizeof(tail), sizeof(tail));
        if (unlikely(bytes.size > FINGERPRINT_BYTES))
            head = hash_bytes(data, (int)bytes.size);
        return (Fingerprint){head, tail};
    }
    if (bytes.size >= sizeof(uint32)) {
        uint32 head;
        uint32 tail;
        memcpy(&head, data, sizeof(head));
        memcpy(&tail, data + bytes.size - sizeof(tail), sizeof(tail));
        return (Fingerprint){head, tail};
    }
    return bytes.size == 0
               ? (Fingerprint){0, 0}
               : (Fingerprint){data[0] | (uint64)data[bytes.size / 2] << 8, data[bytes.size - 1]};
}

static inline bool fingerprints_equal(Fingerprint a, Fingerprint b)
{
    return ((a.head ^ b.head) | (a.tail ^ b.tail)) == 0;
}

/* Use its top bits. Consecutive heads without a tail are spread evenly. */
static inline uint64 fingerprint_hash(Fingerprint print)
{
    const uint64 tail = print.tail * UINT64CONST(0xC2B2AE3D27D4EB4F);
    return (print.head ^ tail ^ tail >> 32) * UINT64CONST(0x9E3779B97F4A7C15);
}
