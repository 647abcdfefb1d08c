#include "pg/live/store/savepoint_log.h"

#include "utils/memutils.h"
#include "utils/resowner.h"

static void mark(Marks *marks, SubTransactionId tag, int64 offset)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    if (marks->count == 0 || LAST(*marks).tag != tag)
        PUSH(*marks) = (Mark){tag, offset};
    MemoryContextSwitchTo(caller);
}

static void open_spool(SavepointLog *log)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    log->spool = spool_new((size_t)work_mem * 1024 / 2, NULL);
    log->spool->owner = TopTransactionResourceOwner;
    MemoryContextSwitchTo(caller);
}

void log_add(SavepointLog *log, SubTransactionId tag, const Bytes *entry)
{
    size_t size = sizeof(int) + entry->count;
    if (!log->spool)
        open_spool(log);
    if (log->spool->size + (int64)size > spool_allowance()) {
        log->overflowed = log->overflowed ? log->overflowed : tag;
        return;
    }
    mark(&log->additions, tag, log->spool->size);
    char *place = spool_reserve(log->spool, size);
    memcpy(place, &entry->count, sizeof(int));
    memcpy(place + sizeof(int), entry->items, entry->count);
    spool_commit(log->spool, size);
}

bool log_peek(const SavepointLog *log, int64 *offset, Bytes *entry)
{
    if (!log->spool || *offset == log->spool->size)
        return false;
    CHECK_FOR_INTERRUPTS();
    memmove(&entry->count, spool_read(log->spool, *offset, sizeof(int), &entry->count),
            sizeof(int));
    RESERVE(*entry, entry->count);
    memmove(entry->items,
            spool_read(log->spool, *offset + (int64)sizeof(int), entry->count, entry->items),
            entry->count);
    *offset += (int64)sizeof(int) + entry->count;
    return true;
}

bool log_take(SavepointLog *log, SubTransactionId tag, Bytes *entry)
{
    if (!log_is_empty(log))
        mark(&log->takings, tag, log->taken);
    return log_peek(log, &log->taken, entry);
}

void log_take_all(SavepointLog *log, SubTransactionId tag)
{
    if (log_is_empty(log))
        return;
    mark(&log->takings, tag, log->taken);
    log->taken = log->spool->size;
}

static void undo(Marks *marks, SubTransactionId subtransaction, int64 *offset)
{
    for (; marks->count > 0 && LAST(*marks).tag >= subtransaction; marks->count--)
        *offset = LAST(*marks).offset;
}

void log_roll_back(SavepointLog *log, SubTransactionId subtransaction)
{
    if (!log->spool)
        return;
    if (log->overflowed >= subtransaction)
        log->overflowed = InvalidSubTransactionId;
    undo(&log->additions, subtransaction, &log->spool->size);
    undo(&log->takings, subtransaction, &log->taken);
}

void log_close(SavepointLog *log)
{
    if (log->spool)
        spool_close(log->spool);
    *log = (SavepointLog){0};
}
