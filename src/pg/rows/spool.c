#include "pg/rows/spool.h"

#include <sys/mman.h>

#include "utils/guc.h"

#include "core/base/vector.h"

/* Past this size it grows in large steps. What is never touched costs nothing. */
#define LARGE_BYTES ((size_t)1024 * 1024)

Spool *spool_new(size_t budget, TempFile *file)
{
    Spool *spool = NEW(Spool);
    *spool = (Spool){CurrentMemoryContext, CurrentResourceOwner, budget, .file = file};
    return spool;
}

void spool_close(Spool *spool)
{
    if (spool->file)
        temp_file_close(spool->file);
    host_free(spool->memory);
    pfree(spool);
}

int64 spool_allowance(void)
{
    return temp_file_limit < 0 ? INT64_MAX : (int64)Max(work_mem / 2, temp_file_limit / 4) * 1024;
}

static void spill(Spool *spool)
{
    ResourceOwner caller = CurrentResourceOwner;
    CurrentResourceOwner = spool->owner;
    spool->file = temp_file_create();
    CurrentResourceOwner = caller;
    temp_file_write(spool->file, 0, spool->memory, spool->size);
    host_free(spool->memory);
    spool->memory = NULL;
    spool->capacity = 0;
}

/* Touching fresh memory a small page at a time takes a tenth of a whole detection. */
static void ask_for_huge_pages(const Spool *spool)
{
#ifdef MADV_HUGEPAGE
    const uintptr_t huge_page = (uintptr_t)2 * 1024 * 1024;
    uintptr_t start = TYPEALIGN(huge_page, spool->memory);
    uintptr_t end = TYPEALIGN_DOWN(huge_page, spool->memory + spool->capacity);
    if (start < end)
        (void)madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
}

void *spool_reserve(Spool *spool, size_t size)
{
    MemoryContext caller = MemoryContextSwitchTo(spool->context);
    if (!spool->file && spool->size + size > spool->budget)
        spill(spool);
    size_t start = spool->file ? 0 : spool->size;
    if (start + size > spool->capacity) {
        spool->capacity = spool->file ? size
                                      : Min(spool->budget,
                                            (start + size) * (start + size > LARGE_BYTES ? 32 : 2));
        spool->memory = host_resize(spool->memory, spool->capacity);
        ask_for_huge_pages(spool);
    }
    MemoryContextSwitchTo(caller);
    return spool->memory + start;
}

void spool_commit(Spool *spool, size_t size)
{
    if (spool->file)
        temp_file_write(spool->file, spool->size, spool->memory, size);
    spool->size += (int64)size;
}

void spool_append(Spool *spool, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(spool_reserve(spool, size), bytes, size);
    spool_commit(spool, size);
}

void spool_copy(Spool *source, Spool *target)
{
    char buffer[BLCKSZ];
    for (int64 offset = 0; offset < source->size; offset += BLCKSZ) {
        const size_t size = Min(BLCKSZ, source->size - offset);
        CHECK_FOR_INTERRUPTS();
        spool_append(target, spool_read(source, offset, size, buffer), size);
    }
}
