#include "pg/scan/heap_decoder.h"

#include "access/heapam.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "core/base/vector.h"

#define CACHE_LINE 64

typedef struct Field {
    PageColumn *output; /* NULL if it is only passed over */
    int length;
    int alignment; /* in bytes */
    bool by_value;
    int offset; /* before the first field of variable length, in a tuple without NULLs */
} Field;

struct HeapDecoder {
    TupleDesc table;
    VECTOR(Field) fields; /* up to the last that is needed */
    int fixed_count;      /* those with an offset, and a length of their own */
    int fixed_size;
};

HeapDecoder *heap_decoder_new(TupleDesc table, PageColumn **columns)
{
    HeapDecoder *decoder = NEW(HeapDecoder);
    int count = table->natts;
    while (count > 0 && !columns[count - 1])
        count--;
    decoder->table = table;
    for (int number = 0; number < count; number++) {
        Form_pg_attribute attribute = TupleDescAttr(table, number);
        const int alignment = (int)att_align_nominal(1, attribute->attalign);
        const Field field = {columns[number], attribute->attlen, alignment, attribute->attbyval,
                             (int)TYPEALIGN(alignment, decoder->fixed_size)};
        PUSH(decoder->fields) = field;
        if (number == decoder->fixed_count && field.length > 0) {
            decoder->fixed_count++;
            decoder->fixed_size = field.offset + field.length;
        }
    }
    return decoder;
}

/* A short varlena is not aligned, and padding is zero. */
static pg_attribute_always_inline const char *find_start(const char *after, int length,
                                                         int alignment)
{
    return length == -1 && VARATT_NOT_PAD_BYTE(after) ? after
                                                      : (const char *)TYPEALIGN(alignment, after);
}

/* Takes the field that follows each of `ends`, and moves those past it. */
static pg_attribute_always_inline void walk_field(const Field *field, const bool by_value,
                                                  const int length, const char **ends, int count)
{
    Datum *values = field->output ? field->output->values : NULL;
    const int alignment = field->alignment;
    for (int i = 0; i < count; i++) {
        const char *start = find_start(ends[i], length, alignment);
        ends[i] = att_addlength_pointer(start, length, start);
        if (values)
            values[i] = fetch_att(start, by_value, length);
    }
}

static pg_attribute_always_inline void fetch_field(const Field *field, const bool by_value,
                                                   const int length, const char **starts, int count)
{
    Datum *values = field->output->values;
    const int offset = field->offset;
    for (int i = 0; i < count; i++)
        values[i] = fetch_att(starts[i] + offset, by_value, length);
}

/* Each common kind of field gets a loop of its own. */
static void decode_whole_tuples(const HeapDecoder *decoder, const char **data, int count)
{
    const Field *moving = decoder->fields.items + decoder->fixed_count;
    const Field *end = decoder->fields.items + decoder->fields.count;
    for (const Field *field = decoder->fields.items; field < moving; field++) {
        if (!field->output)
            continue;
        if (field->by_value && field->length == sizeof(int64))
            fetch_field(field, true, sizeof(int64), data, count);
        else if (field->by_value && field->length == sizeof(int32))
            fetch_field(field, true, sizeof(int32), data, count);
        else
            fetch_field(field, field->by_value, field->length, data, count);
    }
    for (int i = 0; i < count && moving < end; i++)
        data[i] += decoder->fixed_size;
    for (const Field *field = moving; field < end; field++) {
        if (field->length == -1)
            walk_field(field, false, -1, data, count);
        else if (field->by_value && field->length == sizeof(int64))
            walk_field(field, true, sizeof(int64), data, count);
        else
            walk_field(field, field->by_value, field->length, data, count);
    }
    FOR_EACH (field, decoder->fields)
        if (field->output)
            memset(field->output->nulls, false, count);
}

/* It may have NULLs, and be older than some columns. */
static void decode_tuple(const HeapDecoder *decoder, HeapTupleHeader tuple, int place)
{
    const char *end = (const char *)tuple + tuple->t_hoff;
    const int stored = HeapTupleHeaderGetNatts(tuple);
    for (int number = 0; number < decoder->fields.count; number++) {
        const Field *field = &decoder->fields.items[number];
        Datum value = 0;
        bool is_null = false;
        if (number >= stored)
            value = getmissingattr(decoder->table, number + 1, &is_null);
        else if ((tuple->t_infomask & HEAP_HASNULL) && att_isnull(number, tuple->t_bits))
            is_null = true;
        else {
            const char *start = find_start(end, field->length, field->alignment);
            value = fetch_att(start, field->by_value, field->length);
            end = att_addlength_pointer(start, field->length, start);
        }
        if (field->output) {
            field->output->values[place] = value;
            field->output->nulls[place] = is_null;
        }
    }
}

/* NULLs after the last field that is needed move nothing. */
static inline bool has_every_field(HeapTupleHeader tuple, int count)
{
    if (HeapTupleHeaderGetNatts(tuple) < count)
        return false;
    for (int number = 0; unlikely(tuple->t_infomask & HEAP_HASNULL) && number < count; number++)
        if (att_isnull(number, tuple->t_bits))
            return false;
    return true;
}

TableScanDesc heap_pages_begin(Relation table, Snapshot snapshot)
{
    return table_beginscan_strat(table, snapshot, 0, NULL, true, false);
}

/*
 * A table's next block is often in the next buffer, and would come from memory a line at a time. A
 * wrong guess does no harm.
 */
static inline void prefetch_line(const char *page, int line)
{
    __builtin_prefetch(page + BLCKSZ + (ptrdiff_t)line * CACHE_LINE, 0, 2);
}

static inline HeapTupleHeader visible_tuple(Page page, const HeapScanDescData *heap, int place)
{
    return (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, heap->rs_vistuples[place]));
}

/* heap_getnext gives a page's first tuple. It is then told that the others have been taken. */
int heap_decoder_next_page(const HeapDecoder *decoder, TableScanDesc pages)
{
    HeapScanDesc heap = (HeapScanDesc)pages;
    if (!heap_getnext(pages, ForwardScanDirection))
        return 0;
    ASSERT((pages->rs_flags & SO_ALLOW_PAGEMODE) && heap->rs_cindex == 0);
    Page page = BufferGetPage(heap->rs_cbuf);
    const int count = (int)heap->rs_ntuples;
    heap->rs_cindex = heap->rs_ntuples - 1;
    if (pgstat_should_count_relation(pages->rs_rd))
        TUPLES_RETURNED(pages->rs_rd) += count - 1;

    /* A tuple's data is aligned for any type, so its addresses can be aligned like offsets. */
    const char *data[PAGE_ROWS];
    const int field_count = decoder->fields.count;
    int whole = 0;
    for (; whole < count; whole++) {
        HeapTupleHeader tuple = visible_tuple(page, heap, whole);
        if (!has_every_field(tuple, field_count))
            break;
        data[whole] = (const char *)tuple + tuple->t_hoff;
        prefetch_line(page, whole);
    }
    for (int line = whole; line < BLCKSZ / CACHE_LINE; line++)
        prefetch_line(page, line);
    decode_whole_tuples(decoder, data, whole);
    for (int place = whole; place < count; place++)
        decode_tuple(decoder, visible_tuple(page, heap, place), place);
    return count;
}
