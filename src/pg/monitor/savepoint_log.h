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
typedef struct Journal {
    Spool *spool;
    int64 taken;
    Marks additions; /* where each tag's entries begin */
    Marks takings;   /* what `taken` was before each tag took some */
    SubTransactionId
        overflowed; /* the tag of the first entry that temp_file_limit left no room for */
} Journal;

/* Tags never fall: each is the greatest subtransaction id that was current so far. */
void journal_add(Journal *journal, SubTransactionId tag, const Bytes *entry);
/* The next entry that has not been taken, in `entry`. False if there is none. */
bool journal_take(Journal *journal, SubTransactionId tag, Bytes *entry);
/* The entry at `*offset`, which starts as `taken`, without taking it. */
bool journal_peek(const Journal *journal, int64 *offset, Bytes *entry);
void journal_take_all(Journal *journal, SubTransactionId tag);
void journal_roll_back(Journal *journal, SubTransactionId subtransaction);
void journal_close(Journal *journal);

static inline bool journal_is_empty(const Journal *journal)
{
    return !journal->spool || journal->taken == journal->spool->size;
}
