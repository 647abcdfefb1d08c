#include "pg/common/invalidation.h"

#include "utils/memutils.h"

static List *listeners = NIL;

static void tell_listeners(Datum unused, Oid relation)
{
    ListCell *cell;
    foreach (cell, listeners)
        ((RelcacheCallbackFunction)lfirst(cell))(unused, relation);
}

void listen_for_relations(RelcacheCallbackFunction listener)
{
    if (listeners == NIL)
        CacheRegisterRelcacheCallback(tell_listeners, 0);
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    listeners = list_append_unique_ptr(listeners, (void *)listener);
    MemoryContextSwitchTo(caller);
}
