#include "pg/common/sequence.h"

#include "access/relation.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

/* nextval would change the writer's lastval(), and nothing can set that back. setval does not. */
int64 sequence_next(Oid sequence_id)
{
    Datum sequence = ObjectIdGetDatum(sequence_id);
    LockDatabaseObject(RelationRelationId, sequence_id, 0, ExclusiveLock);
    Relation relation = relation_open(sequence_id, RowExclusiveLock);
    Buffer buffer = ReadBuffer(relation, 0);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    const HeapTupleHeaderData *row =
        (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
    const FormData_pg_sequence_data *last =
        (const FormData_pg_sequence_data *)((const char *)row + row->t_hoff);
    int64 id = (int64)((uint64)last->last_value + last->is_called);
    UnlockReleaseBuffer(buffer);
    relation_close(relation, NoLock);
    DirectFunctionCall2(setval_oid, sequence, Int64GetDatum(id));
    UnlockDatabaseObject(RelationRelationId, sequence_id, 0, ExclusiveLock);
    return id;
}
