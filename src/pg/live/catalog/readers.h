/* The monitors that read one table, and which of them a row concerns. Each backend caches this. */
#pragma once

#include "pg/live/catalog/monitor_row.h"
#include "pg/live/catalog/stream_index.h"

#include "executor/tuptable.h"

typedef struct Reader {
    const char *name;
    int32 id;
    int32 wakings;
    int process; /* This is its first process that takes the table's rows, or -1. */
    bool reads_attributes;
    bool has_triggers;
    bool can_repair;
    bool can_sleep;
} Reader;

/* The readers that take only some values of one column. */
typedef struct TagIndex {
    const char *column;
    Oid type;
    HTAB *readers; /* This goes by the hash of the value, since a reader too many does no harm. */
} TagIndex;

typedef struct Readers {
    MemoryContext memory;
    Oid table;
    Oid monitor_table;
    bool is_valid;
    VECTOR(Reader) all;
    VECTOR(TagIndex) indexes;
    ReaderNumbers of_any_row; /* These have triggers, and are in no index. */
    StreamIndex streams;      /* This has the streams of the readers that can sleep. */
    int wakeful_count;        /* So many have triggers, and cannot sleep. */
    bool hears_deletions;
    List *all_sources; /* No monitor reads another table, such as most live tables. */
} Readers;

/* The result lasts until the transaction ends. */
const Readers *readers_of(Oid table);
/* Returns NULL if no reader has this tag. */
const ReaderNumbers *readers_of_tag(const TagIndex *index, Datum tag);
/* Has every backend look again which monitors read what. */
void monitor_announce_to_writers(void);
/* The same, and has it compile the spec's monitor anew. */
void monitor_announce_change(const char *name);
/* An invalidation of this relation says that some monitor has come, gone or changed. */
Oid monitor_announcer(void);
