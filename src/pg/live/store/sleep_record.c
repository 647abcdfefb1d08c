#include "pg/live/store/sleep_record.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/live/store/monitor_lock.h"

#define PAGE_VERSION 1
/* A larger page doubles the number of pages. Two versions of it must fit into a block. */
#define MAX_PAGE_BYTES 3500
#define MAX_PAGES 4096
/* It would not help to split a page that has fewer streams. */
#define SPLIT_STREAMS 4

int sleep_key_compare(const SleepKey *a, const SleepKey *b)
{
    const int order =
        a->source != b->source ? compare64(a->source, b->source) : strcmp(a->column, b->column);
    return order != 0 ? order : strcmp(a->identity, b->identity);
}

static TupleTableSlot *find_page(OwnTable *table, const SleepKey *key, int page)
{
    return own_table_find(table,
                          (Datum[]){ObjectIdGetDatum(key->source), CStringGetTextDatum(key->column),
                                    CStringGetTextDatum(key->identity), Int32GetDatum(page)});
}

/* The monitors of a copied database must hear of its first write, so all of their sleep ends. */
static void code_page(Codec *codec, SleepPage *page)
{
    ShapeCodec times = {.codec = codec};
    codec_require(codec_unsigned(codec, PAGE_VERSION) == PAGE_VERSION);
    const bool is_copy = codec_unsigned(codec, MyDatabaseId) != MyDatabaseId;
    CODEC_VECTOR(codec, page->streams);
    FOR_EACH (stream, page->streams) {
        sleeping_stream_code(&times, stream);
        for (int i = 0; is_copy && i < stream->sleepers.count; i++)
            stream->sleepers.items[i].wakings = NO_WAKINGS;
    }
}

static void take_page(SleepRecord *record, const TupleTableSlot *row, int number)
{
    const bytea *bytes = DatumGetByteaPP(row->tts_values[SLEEP_STREAMS]);
    Codec codec = codec_reader(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
    SleepPage page = {.is_loaded = true};
    MemoryContext caller = MemoryContextSwitchTo(record->memory);
    if (codec.next < codec.end)
        code_page(&codec, &page);
    MemoryContextSwitchTo(caller);
    record->pages[number] = page;
}

static void set_page_count(SleepRecord *record, int count)
{
    codec_require(count > 0 && count <= MAX_PAGES);
    record->page_count = count;
    record->pages = MemoryContextAllocZero(record->memory, sizeof(SleepPage) * count);
}

static void take_page_count(SleepRecord *record, const TupleTableSlot *row)
{
    record->stored_page_count = DatumGetInt32(row->tts_values[SLEEP_PAGE_COUNT]);
    set_page_count(record, record->stored_page_count);
}

static SleepRecord *new_record(SleepKey key, const TupleTableSlot *first_page)
{
    SleepRecord *record = NEW(SleepRecord);
    *record = (SleepRecord){.key = key, .memory = CurrentMemoryContext};
    if (!first_page)
        return record;
    record->first_place = first_page->tts_tid;
    take_page_count(record, first_page);
    if (record->page_count == 1)
        take_page(record, first_page, 0);
    return record;
}

/* Waits for another transaction that is adding the same key. */
static void add_first_page(const OwnTable *table, const SleepKey *key)
{
    static SPIPlanPtr plan = NULL;
    Caller caller = become_role(table->relation->rd_rel->relowner, SAFE_SEARCH_PATH);
    SPI_connect();
    if (!plan)
        plan = spi_keep_plan(
            "INSERT INTO predrel._sleep VALUES ($1, $2, $3, 0, 1, '') ON CONFLICT DO NOTHING", 3,
            (Oid[]){REGCLASSOID, TEXTOID, TEXTOID});
    spi_check(
        SPI_execute_plan(plan,
                         (Datum[]){ObjectIdGetDatum(key->source), CStringGetTextDatum(key->column),
                                   CStringGetTextDatum(key->identity)},
                         NULL, false, 0));
    SPI_finish();
    become_caller(caller);
}

SleepRecord *sleep_record_lock(OwnTable *table, SleepKey key, bool waits)
{
    const int timeout = begin_wait_for_key();
    TupleTableSlot *row = find_page(table, &key, 0);
    bool is_locked = row && own_row_lock(table, row, waits);
    while (!is_locked && (waits || !row)) {
        CHECK_FOR_INTERRUPTS();
        add_first_page(table, &key);
        row = find_page(table, &key, 0);
        is_locked = row && own_row_lock(table, row, waits);
    }
    LockTimeout = timeout;
    return is_locked ? new_record(key, row) : NULL;
}

SleepRecord *sleep_record_read(OwnTable *table, SleepKey key)
{
    return new_record(key, find_page(table, &key, 0));
}

/* The low bits of a stream's number depend only on the low bits of its tags. */
static int page_of(const SleepRecord *record, uint64 stream)
{
    return (int)(((stream * UINT64CONST(0x9E3779B97F4A7C15)) >> 32) % record->page_count);
}

/* Returns false if a writer has split the pages, which only a record without a lock can meet. */
static bool load_page(OwnTable *table, SleepRecord *record, int number)
{
    if (record->pages[number].is_loaded)
        return true;
    const TupleTableSlot *row = find_page(table, &record->key, number);
    codec_require(row != NULL);
    if (DatumGetInt32(row->tts_values[SLEEP_PAGE_COUNT]) != record->page_count) {
        codec_require(DatumGetInt32(row->tts_values[SLEEP_PAGE_COUNT]) > record->page_count);
        take_page_count(record, row);
        return false;
    }
    take_page(record, row, number);
    return true;
}

SleepingStream *sleep_record_find(OwnTable *table, SleepRecord *record, uint64 stream)
{
    if (record->page_count == 0)
        return NULL;
    while (!load_page(table, record, page_of(record, stream)))
        ;
    FOR_EACH (each, record->pages[page_of(record, stream)].streams)
        if (each->number == stream)
            return each;
    return NULL;
}

void sleep_record_note_change(SleepRecord *record, uint64 stream)
{
    record->pages[page_of(record, stream)].is_changed = true;
}

void sleep_record_add(OwnTable *table, SleepRecord *record, uint64 stream, Sleeper sleeper,
                      const SleepTerms *terms)
{
    SleepingStream *found = sleep_record_find(table, record, stream);
    SleepPage *page = &record->pages[page_of(record, stream)];
    MemoryContext caller = MemoryContextSwitchTo(record->memory);
    if (!found) {
        PUSH(page->streams) = (SleepingStream){.number = stream};
        found = &LAST(page->streams);
    }
    sleeping_stream_add(found, sleeper, terms);
    page->is_changed = true;
    MemoryContextSwitchTo(caller);
}

void sleep_record_remove(OwnTable *table, SleepRecord *record, uint64 stream, int32 monitor)
{
    SleepingStream *found = sleep_record_find(table, record, stream);
    SleepPage *page = &record->pages[page_of(record, stream)];
    /* Two processes of a monitor can have the same stream. */
    for (Sleeper *sleeper; (sleeper = sleeping_stream_find(found, monitor));) {
        sleeping_stream_remove(found, sleeper);
        page->is_changed = true;
    }
    if (found && found->sleepers.count == 0)
        *found = page->streams.items[--page->streams.count];
}

static void double_pages(OwnTable *table, SleepRecord *record)
{
    const int old_count = record->page_count;
    for (int number = 0; number < old_count; number++)
        load_page(table, record, number);
    const SleepPage *old_pages = record->pages;
    MemoryContext caller = MemoryContextSwitchTo(record->memory);
    set_page_count(record, 2 * old_count);
    for (int number = 0; number < record->page_count; number++)
        record->pages[number] = (SleepPage){.is_loaded = true, .is_changed = true};
    for (int number = 0; number < old_count; number++)
        FOR_EACH (stream, old_pages[number].streams)
            PUSH(record->pages[page_of(record, stream->number)].streams) = *stream;
    MemoryContextSwitchTo(caller);
}

/* Returns false if a page must be split. Each of `encoded` begins with room for a header. */
static bool encode_pages(SleepRecord *record, Bytes *encoded)
{
    for (int number = 0; number < record->page_count; number++) {
        SleepPage *page = &record->pages[number];
        Bytes *bytes = &encoded[number];
        if (!page->is_changed)
            continue;
        RESERVE(*bytes, VARHDRSZ + page->streams.count * 160);
        bytes->count = VARHDRSZ;
        Codec codec = codec_writer(bytes);
        code_page(&codec, page);
        SET_VARSIZE(bytes->items, bytes->count);
        if (bytes->count > MAX_PAGE_BYTES && page->streams.count >= SPLIT_STREAMS &&
            record->page_count < MAX_PAGES)
            return false;
    }
    return true;
}

static ItemPointerData place_of_page(OwnTable *table, const SleepRecord *record, int number)
{
    if (number == 0 && own_table_still_has(table, record->first_place))
        return record->first_place;
    const TupleTableSlot *row = find_page(table, &record->key, number);
    codec_require(row != NULL);
    return row->tts_tid;
}

static void write_page(OwnTable *table, const SleepRecord *record, int number, const Bytes *bytes)
{
    const SleepKey *key = &record->key;
    const NullableDatum values[] = {
        {ObjectIdGetDatum(key->source)},     nullable_text(key->column),
        nullable_text(key->identity),        {Int32GetDatum(number)},
        {Int32GetDatum(record->page_count)}, {PointerGetDatum(bytes->items)}};
    if (number >= record->stored_page_count) {
        own_table_insert(table, lengthof(values), values);
        return;
    }
    own_table_update(table, place_of_page(table, record, number), SLEEP_PAGE_COUNT,
                     lengthof(values) - SLEEP_PAGE_COUNT, values + SLEEP_PAGE_COUNT);
}

void sleep_record_store(OwnTable *table, SleepRecord *record)
{
    Bytes *encoded;
    while (!encode_pages(record, encoded = NEW_ARRAY(Bytes, record->page_count)))
        double_pages(table, record);
    for (int number = 0; number < record->page_count; number++)
        if (record->pages[number].is_changed)
            write_page(table, record, number, &encoded[number]);
}
