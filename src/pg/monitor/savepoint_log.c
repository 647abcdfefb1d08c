#include "pg/monitor/savepoint_log.h"

#include "utils/memutils.h"
#include "utils/resowner.h"

static void mark(Marks *marks, SubTransactionId tag, int64 offset)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    if (marks->count == 0 || LAST(*marks).tag != tag)
        PUSH(*marks) = (Mark){tag, offset};
    MemoryContextSwitchTo(caller);
}

static void open_spool(Journal *journal)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    journal->spool = spool_new((size_t)work_mem * 1024 / 2, NULL);
    journal->spool->owner = TopTransactionResourceOwner;
    MemoryContextSwitchTo(caller);
}

void journal_add(Journal *journal, SubTransactionId tag, const Bytes *entry)
{
    size_t size = sizeof(int) + entry->count;
    if (!journal->spool)
        open_spool(journal);
    if (journal->spool->size + (int64)size > spool_allowance()) {
        journal->overflowed = journal->overflowed ? journal->overflowed : tag;
        return;
    }
    mark(&journal->additions, tag, journal->spool->size);
    char *place = spool_reserve(journal->spool, size);
    memcpy(place, &entry->count, sizeof(int));
    memcpy(place + sizeof(int), entry->items, entry->count);
    spool_commit(journal->spool, size);
}

bool journal_peek(const Journal *journal, int64 *offset, Bytes *entry)
{
    if (!journal->spool || *offset == journal->spool->size)
        return false;
    CHECK_FOR_INTERRUPTS();
    memmove(&entry->count, spool_read(journal->spool, *offset, sizeof(int), &entry->count),
            sizeof(int));
    RESERVE(*entry, entry->count);
    memmove(entry->items,
            spool_read(journal->spool, *offset + (int64)sizeof(int), entry->count, entry->items),
            entry->count);
    *offset += (int64)sizeof(int) + entry->count;
    return true;
}

bool journal_take(Journal *journal, SubTransactionId tag, Bytes *entry)
{
    if (!journal_is_empty(journal))
        mark(&journal->takings, tag, journal->taken);
    return journal_peek(journal, &journal->taken, entry);
}

void journal_take_all(Journal *journal, SubTransactionId tag)
{
    if (journal_is_empty(journal))
        return;
    mark(&journal->takings, tag, journal->taken);
    journal->taken = journal->spool->size;
}

static void undo(Marks *marks, SubTransactionId subtransaction, int64 *offset)
{
    for (; marks->count > 0 && LAST(*marks).tag >= subtransaction; marks->count--)
        *offset = LAST(*marks).offset;
}

void journal_roll_back(Journal *journal, SubTransactionId subtransaction)
{
    if (!journal->spool)
        return;
    if (journal->overflowed >= subtransaction)
        journal->overflowed = InvalidSubTransactionId;
    undo(&journal->additions, subtransaction, &journal->spool->size);
    undo(&journal->takings, subtransaction, &journal->taken);
}

void journal_close(Journal *journal)
{
    if (journal->spool)
        spool_close(journal->spool);
    *journal = (Journal){0};
}
