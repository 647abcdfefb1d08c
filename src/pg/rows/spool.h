/* Bytes that are appended and later read anywhere: in memory up to a budget, then in a file. */
#pragma once

#include "pg/rows/temp_file.h"

#include "utils/resowner.h"

typedef struct Spool {
    MemoryContext context;
    ResourceOwner owner; /* of its file, which must outlast a subtransaction in which it spills */
    size_t budget;
    int64 size;
    char *memory; /* with a file, only what is being appended */
    size_t capacity;
    TempFile *file;
} Spool;

/* `file` may be NULL, for a temporary one when it is needed. */
Spool *spool_new(size_t budget, TempFile *file);
void spool_close(Spool *spool);
/* How many bytes one task can spool without nearing temp_file_limit. INT64_MAX if there is none. */
int64 spool_allowance(void);

/* Room for the next `size` bytes. Fill it, then call spool_commit. */
void *spool_reserve(Spool *spool, size_t size);
void spool_commit(Spool *spool, size_t size);
void spool_append(Spool *spool, const void *bytes, size_t size);
/* Appends all of `source`. */
void spool_copy(Spool *source, Spool *target);

/* The result is `buffer`, or else valid until the next append. */
static inline const void *spool_read(Spool *spool, int64 offset, size_t size, void *buffer)
{
    if (!spool->file)
        return spool->memory + offset;
    temp_file_read(spool->file, offset, buffer, size);
    return buffer;
}
