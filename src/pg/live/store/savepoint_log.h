/*
 * Entries that wait in this backend for the commit, and that a rollback to a savepoint takes back.
 * Subtransaction ids only grow, so a rollback concerns exactly the entries from its own id on.
 */
#pragma once

#include "pg/rows/spool.h"

#include "core/base/codec.h"

typedef struct Mark {
    SubTransactionId tag;
    int64 offset;
} Mark;

typedef VECTOR(Mark) Marks;

/* A zeroed one is empty. It lives in the transaction's memory. */
typedef struct SavepointLog {
    Spool *spool;
    int64 taken;
    Marks additions;             /* where each tag's entries begin */
    Marks takings;               /* what `taken` was before each tag took some */
    SubTransactionId overflowed; /* the tag of the first entry past temp_file_limit */
} SavepointLog;

/* Tags never fall: each is the greatest subtransaction id that was current so far. */
void log_add(SavepointLog *log, SubTransactionId tag, const Bytes *entry);
/* The next entry that has not been taken, in `entry`. False if there is none. */
bool log_take(SavepointLog *log, SubTransactionId tag, Bytes *entry);
/* The entry at `*offset`, which starts as `taken`, without taking it. */
bool log_peek(const SavepointLog *log, int64 *offset, Bytes *entry);
void log_take_all(SavepointLog *log, SubTransactionId tag);
void log_roll_back(SavepointLog *log, SubTransactionId subtransaction);
void log_close(SavepointLog *log);

static inline bool log_is_empty(const SavepointLog *log)
{
    return !log->spool || log->taken == log->spool->size;
}
