#include "pg/live/apply/buffers.h"

#include "utils/memutils.h"

#define MAX_SOLUTIONS 100000
#define MAX_CANDIDATES 100000000

typedef struct BufferEntry {
    int32 monitor;
    XactBuffer *buffer;
} BufferEntry;

static List *buffers = NIL;
static HTAB *buffers_by_id = NULL;

XactBuffer *buffer_for(Monitor *monitor)
{
    if (!buffers_by_id)
        buffers_by_id =
            hash_create("predrel buffers", 16,
                        &(HASHCTL){.keysize = sizeof(int32), .entrysize = sizeof(BufferEntry)},
                        HASH_ELEM | HASH_BLOBS);
    const BufferEntry *entry = hash_search(buffers_by_id, &monitor->stored.id, HASH_FIND, NULL);
    if (entry && entry->buffer->monitor != monitor && !entry->buffer->busy_since) {
        xact_evaluate(entry->buffer);
        entry->buffer->monitor = monitor;
    }
    if (entry)
        return entry->buffer;
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    XactBuffer *buffer = NEW(XactBuffer);
    buffer->monitor = monitor;
    buffer->lag = -1;
    buffer->effort = (Effort){MAX_SOLUTIONS, MAX_CANDIDATES};
    buffer->raw_memory =
        AllocSetContextCreate(TopTransactionContext, "predrel rows", ALLOCSET_START_SMALL_SIZES);
    RESERVE(buffer->raw, 1);
    RESERVE(buffer->values, 8);
    buffers = lappend(buffers, buffer);
    ((BufferEntry *)hash_search(buffers_by_id, &monitor->stored.id, HASH_ENTER, NULL))->buffer =
        buffer;
    MemoryContextSwitchTo(caller);
    return buffer;
}

List *buffers_list(void)
{
    return buffers;
}

void buffers_forget(void)
{
    ListCell *cell;
    foreach (cell, buffers)
        hash_search(buffers_by_id, &((XactBuffer *)lfirst(cell))->monitor->stored.id, HASH_REMOVE,
                    NULL);
    buffers = NIL;
}
