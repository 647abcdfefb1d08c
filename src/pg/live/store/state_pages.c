#include "pg/live/store/state_pages.h"

#include "utils/builtins.h"

static StatePage *keep_page(StatePages *pages, int64 number, const void *bytes, int size)
{
    PUSH(pages->at_hand) = (StatePage){number, {memcpy(palloc(size), bytes, size), size, size}};
    return &LAST(pages->at_hand);
}

int64 state_pages_put(StatePages *pages, const Bytes *bytes)
{
    keep_page(pages, --pages->last_number, bytes->items, bytes->count)->is_new = true;
    return pages->last_number;
}

/* Pages are mostly asked for in the order in which they were kept. */
static const StatePage *find_at_hand(StatePages *pages, int64 number)
{
    for (int i = 0; i < pages->at_hand.count; i++) {
        pages->next = pages->next % pages->at_hand.count;
        const StatePage *page = &pages->at_hand.items[pages->next++];
        if (page->number == number)
            return page;
    }
    return NULL;
}

static const StatePage *read_page(StatePages *pages, int32 monitor, const char *identity,
                                  int64 number)
{
    OwnTable table = own_table_open(TABLE_STATE_PART, AccessShareLock);
    OwnScan scan = own_scan_begin(
        &table, NULL, 3,
        (Datum[]){Int32GetDatum(monitor), CStringGetTextDatum(identity), Int64GetDatum(number)});
    const TupleTableSlot *row = own_scan_next(&scan);
    codec_require(row != NULL);
    const bytea *bytes = DatumGetByteaPP(row->tts_values[PART_BYTES]);
    const StatePage *page = keep_page(pages, number, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
    own_scan_end(&scan);
    own_table_close(&table);
    return page;
}

Codec state_pages_get(StatePages *pages, int32 monitor, const char *identity, int64 number)
{
    const StatePage *page = find_at_hand(pages, number);
    if (!page)
        page = read_page(pages, monitor, identity, number);
    return codec_reader(page->bytes.items, page->bytes.count);
}

static int compare_numbers(const void *a, const void *b)
{
    return compare64(*(const int64 *)a, *(const int64 *)b);
}

static bool is_among(const PageNumbers *sorted, int64 number)
{
    return sorted->count > 0 &&
           bsearch(&number, sorted->items, sorted->count, sizeof(int64), compare_numbers);
}

void state_pages_write(StatePages *pages, int32 monitor, const char *identity,
                       const PageNumbers *used)
{
    const Datum key[] = {Int32GetDatum(monitor), CStringGetTextDatum(identity)};
    PageNumbers sorted = {0};
    int64 checksum = 0;
    bool has_new = false;
    FOR_EACH (number, *used)
        checksum += *number;
    FOR_EACH (page, pages->at_hand)
        has_new |= page->is_new;
    /* Without new pages the used ones are among the stored ones, so the sum tells whether all are.
     */
    if (checksum == pages->checksum && !has_new)
        return;
    pages->checksum = checksum;
    FOR_EACH (number, *used)
        PUSH(sorted) = *number;
    if (sorted.count > 0)
        qsort(sorted.items, sorted.count, sizeof(int64), compare_numbers);

    OwnTable table = own_table_open(TABLE_STATE_PART, RowExclusiveLock);
    OwnScan scan =
        own_scan_in_order(&table, lengthof(key), key, PG_INT64_MIN, -1, ForwardScanDirection);
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));)
        if (!is_among(&sorted, DatumGetInt64(row->tts_values[PART_NUMBER])))
            own_table_delete(&table, row->tts_tid);
    own_scan_end(&scan);
    FOR_EACH (page, pages->at_hand)
        if (page->is_new && is_among(&sorted, page->number))
            own_table_insert(
                &table, PART_BYTES + 1,
                (NullableDatum[]){{key[0]},
                                  {key[1]},
                                  {Int64GetDatum(page->number)},
                                  nullable_pointer(cstring_to_text_with_len(
                                      (const char *)page->bytes.items, page->bytes.count))});
    own_table_close(&table);
}
