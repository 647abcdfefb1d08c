/* The monitors that read one table, and which of them a row concerns. Each backend caches this. */
#pragma once

#include "pg/live/catalog/monitor_row.h"

#include "executor/tuptable.h"

typedef struct Reader {
    const char *name;
    int process; /* This is its first process that has the table as its source. */
    bool has_triggers;
    bool can_repair;
} Reader;

typedef VECTOR(int) ReaderNumbers;

/* The readers that take only some values of one column. */
typedef struct TagIndex {
    const char *column;
    Oid type;
    HTAB *readers; /* This goes by the hash of the value, since a reader too many does no harm. */
} TagIndex;

typedef struct Readers {
    MemoryContext memory;
    Oid table;
    bool is_valid;
    VECTOR(Reader) all;
    VECTOR(TagIndex) indexes;
    ReaderNumbers of_any_row; /* These have triggers, and are in no index. */
    bool hears_deletions;
} Readers;

/* The result lasts until the transaction ends. */
const Readers *readers_of(Oid table);
/* Returns NULL if no reader has this tag. */
const ReaderNumbers *readers_of_tag(const TagIndex *index, Datum tag);
/* Whether equal values of this type and collation have equal bytes, or are integers. */
bool can_be_tag(Oid type, Oid collation);
/* Has every backend compile the spec's monitor anew, and look again which monitors read what. */
void monitor_announce_change(const char *name);
/* An invalidation of this relation says that some monitor has come, gone or changed. */
Oid monitor_announcer(void);
