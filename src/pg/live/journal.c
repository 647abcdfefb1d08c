#include "pg/live/journal.h"

#include "utils/memutils.h"
#include "utils/resowner.h"

static void mark(Marks *marks, SubTransactionId tag, int64 offset)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    if (marks->count == 0 || LAST(*marks).tag != tag)
        PUSH(*marks) = (Mark){tag, offset};
    MemoryContextSwitchTo(caller);
}

void journal_add(Journal *journal, SubTransactionId tag, const Bytes *entry)
{
    /* A file must outlast the subtransaction in which the spool spills. */
    ResourceOwner owner = CurrentResourceOwner;
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    CurrentResourceOwner = TopTransactionResourceOwner;
    if (!journal->spool)
        journal->spool = spool_new((size_t)work_mem * 1024 / 2, NULL);
    mark(&journal->additions, tag, journal->spool->size);
    char *place = spool_reserve(journal->spool, sizeof(int) + entry->count);
    memcpy(place, &entry->count, sizeof(int));
    memcpy(place + sizeof(int), entry->items, entry->count);
    spool_commit(journal->spool, sizeof(int) + entry->count);
    CurrentResourceOwner = owner;
    MemoryContextSwitchTo(caller);
}

bool journal_take(Journal *journal, SubTransactionId tag, Bytes *entry)
{
    if (journal_is_empty(journal))
        return false;
    mark(&journal->takings, tag, journal->taken);
    memmove(&entry->count, spool_read(journal->spool, journal->taken, sizeof(int), &entry->count),
            sizeof(int));
    RESERVE(*entry, entry->count);
    memmove(
        entry->items,
        spool_read(journal->spool, journal->taken + (int64)sizeof(int), entry->count, entry->items),
        entry->count);
    journal->taken += (int64)sizeof(int) + entry->count;
    return true;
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
    undo(&journal->additions, subtransaction, &journal->spool->size);
    undo(&journal->takings, subtransaction, &journal->taken);
}

void journal_close(Journal *journal)
{
    if (journal->spool)
        spool_close(journal->spool);
    *journal = (Journal){0};
}
