/*
 * Inserted rows wait here, once for all monitors that can sleep, until the commit knows which of
 * those need them. Anything but a modest number of inserts releases the rows to all of their
 * monitors, and later rows go there at once. Then only their keys are noted, for the commit to lock
 * in order.
 */
#pragma once

#include "pg/live/apply/tap.h"
#include "pg/live/store/sleep_record.h"

/* One row in one stream. */
typedef struct HeldReading {
    const IndexedStream *stream;
    struct HeldKey *key; /* This is NULL if the row has none. */
    int row;
    int next; /* This is the key's next reading, or -1. */
    SubTransactionId tag;
    SkippedReading reading; /* The value is NaN if the row cannot be skipped. */
} HeldReading;

typedef struct HeldKey {
    uint64 hash;
    int column;
    Datum value;
    SleepKey stored;
    int first; /* This is its first reading, or -1. */
} HeldKey;

typedef struct Handover {
    int row;
    int reader;
} Handover;

typedef struct HeldRecipient {
    Tap *tap;
    int next_row; /* A row can be in several streams of a reader, which takes it once. */
} HeldRecipient;

typedef struct HeldRows {
    const Readers *readers;
    MemoryContext memory;
    size_t size;
    bool is_released;
    VECTOR(NullableDatum) values; /* Each row has the columns of the stream index. */
    int row_count;
    VECTOR(HeldReading) readings;
    int first_without_key;
    HTAB *key_table;
    VECTOR(HeldKey *) keys;
    HeldRecipient *recipients;  /* These go by reader. */
    VECTOR(Handover) handovers; /* The commit has found that these readers need these rows. */
} HeldRows;

/* Returns NULL if no reader of the table can sleep. The result has the readers for all statements.
 */
HeldRows *held_rows_for(const Readers *readers);
/*
 * Notes the keys of a row. `columns` has the number of each column of the stream index. Returns
 * whether it holds the row. If not, the caller hands it to the readers that can sleep too.
 */
bool held_rows_take(HeldRows *held, TupleTableSlot *row, const AttrNumber *columns, bool is_insert);
void held_rows_release(HeldRows *held);
void held_rows_release_all(void);
void held_rows_roll_back(SubTransactionId subtransaction);
/* Returns the held rows of all tables, in order, with each key's readings linked. It holds no more.
 */
List *held_rows_close(void);
/* Makes the handovers, or else gives all rows to all of their monitors. */
void held_rows_hand_on(bool gives_all);
void held_rows_forget(void);
