#include "pg/store/spool.h"

#include "commands/tablespace.h"

#include "vector.h"

Spool *spool_new(size_t budget, BufFile *file)
{
    Spool *spool = NEW(Spool);
    *spool = (Spool){.context = CurrentMemoryContext, .budget = budget, .file = file};
    return spool;
}

void spool_close(Spool *spool)
{
    if (spool->file)
        BufFileClose(spool->file);
    host_free(spool->memory);
    pfree(spool);
}

static void seek(Spool *spool, int64 offset)
{
    if (BufFileSeekBlock(spool->file, offset / BLCKSZ) != 0 ||
        BufFileSeek(spool->file, 0, offset % BLCKSZ, SEEK_CUR) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in a temporary file"));
}

static void spill(Spool *spool)
{
    PrepareTempTablespaces();
    spool->file = BufFileCreateTemp(false);
    BufFileWrite(spool->file, spool->memory, spool->size);
    host_free(spool->memory);
    spool->memory = NULL;
    spool->capacity = 0;
}

void *spool_reserve(Spool *spool, size_t size)
{
    MemoryContext caller = MemoryContextSwitchTo(spool->context);
    if (!spool->file && spool->size + size > spool->budget)
        spill(spool);
    size_t start = spool->file ? 0 : spool->size;
    if (start + size > spool->capacity) {
        spool->capacity = spool->file ? size : Min(spool->budget, 2 * (start + size));
        spool->memory = host_resize(spool->memory, spool->capacity);
    }
    MemoryContextSwitchTo(caller);
    return spool->memory + start;
}

void spool_commit(Spool *spool, size_t size)
{
    if (spool->file) {
        seek(spool, spool->size);
        BufFileWrite(spool->file, spool->memory, size);
    }
    spool->size += (int64)size;
}

void spool_append(Spool *spool, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(spool_reserve(spool, size), bytes, size);
    spool_commit(spool, size);
}

void spool_read_file(Spool *spool, int64 offset, size_t size, void *buffer)
{
    seek(spool, offset);
    if (BufFileRead(spool->file, buffer, size) != size)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file"));
}
