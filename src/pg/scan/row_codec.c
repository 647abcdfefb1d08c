#include "pg/scan/row_codec.h"

#include "port/pg_bswap.h"
#include "utils/builtins.h"

/* A batch begins with one byte for its version, and three for the number of its rows. */
#define BATCH_VERSION 1
#define COUNT_BITS 24
#define HEADER_SIZE 4

/* A row begins with a number made of these, with the bits that are seldom set on top. */
enum { COMMON_FLAGS = ROW_HOLDS | ROW_RELEASES, HAS_ID = 4, HAS_BOUNDS = 8, HAS_NEW_KEY = 16 };
enum { PROCESS_SHIFT = 5, RARE_FLAGS_SHIFT = 9 };

void batch_writer_init(BatchWriter *writer, const Binding *binding)
{
    *writer = (BatchWriter){binding};
    writer->codec = codec_writer(&writer->bytes);
    key_table_init(&writer->keys, binding->key);
    RESERVE(writer->bytes, 64);
    writer->bytes.count = HEADER_SIZE;
}

bool batch_finish(BatchWriter *writer)
{
    uint32 header = pg_hton32(BATCH_VERSION << COUNT_BITS | writer->row_count);
    memcpy(writer->bytes.items, &header, HEADER_SIZE);
    return writer->row_count > 0;
}

int batch_row_count(const Bytes *batch)
{
    uint32 header;
    memcpy(&header, batch->items, HEADER_SIZE);
    return (int)(pg_ntoh32(header) % (1U << COUNT_BITS));
}

static void code_time(Codec *codec, Span *span, bool has_bounds)
{
    if (has_bounds)
        codec_span(codec, span);
    else
        span->start_lo = span->start_hi = span->end_lo = span->end_hi =
            codec_moment(codec, span->start_lo);
}

void batch_write(BatchWriter *writer, int process, const Extracted *extracted)
{
    const Binding *binding = writer->binding;
    ValueType *id_type = binding->ids[process];
    Codec *codec = &writer->codec;
    Span span = extracted->row.span;
    bool is_keyed = binding->keyed & SLOT_BIT(process);
    bool has_bounds = span.start_lo != span.end_hi;

    const char *id_text = extracted->has_id && id_type->class != VALUE_INTEGER
                              ? text_for_storing(value_print(id_type, extracted->id))
                              : NULL;
    Id id = extracted->has_id && !id_text ? id_encode(&(IdCodec){id_type}, extracted->id) : NO_ID;
    const char *value_text =
        binding->text_signals & SLOT_BIT(process)
            ? text_for_storing(TextDatumGetCString((Datum)extracted->row.value))
            : NULL;
    uint32 key = is_keyed ? key_table_find(&writer->keys, extracted->key, true) : 0;
    const char *key_text = key > writer->written_keys
                               ? text_for_storing(value_print(binding->key, extracted->key))
                               : NULL;

    uint32 flags = extracted->row.flags;
    codec_unsigned(codec, (flags & COMMON_FLAGS) | (flags & ~COMMON_FLAGS) << RARE_FLAGS_SHIFT |
                              (extracted->has_id ? HAS_ID : 0) | (has_bounds ? HAS_BOUNDS : 0) |
                              (key_text ? HAS_NEW_KEY : 0) | (uint32)process << PROCESS_SHIFT);
    if (is_keyed)
        codec_unsigned(codec, key);
    if (key_text) {
        codec_write_text(codec, key_text);
        writer->written_keys = key;
    }
    code_time(codec, &span, has_bounds);
    if (id_text)
        codec_write_text(codec, id_text);
    else if (extracted->has_id)
        codec_signed(codec, id);
    if (value_text)
        codec_write_text(codec, value_text);
    else if (binding->signals & SLOT_BIT(process))
        codec_number(codec, extracted->row.value);
    writer->row_count++;
}

void batch_read(Load *load, const void *bytes, size_t size)
{
    const Binding *binding = load->binding;
    Codec codec = codec_reader(bytes, size);
    Keys keys = {0};
    codec_require(size >= HEADER_SIZE && *codec.next == BATCH_VERSION);
    codec.next += HEADER_SIZE;
    while (codec.next < codec.end) {
        uint64 head = codec_unsigned(&codec, 0);
        int process = (int)((head >> PROCESS_SHIFT) % MAX_SLOTS);
        codec_require(process < spec_process_count(binding->spec));
        const ValueType *id_type = binding->ids[process];
        bool is_reading = spec_process(binding->spec, process)->shaping.readings;
        Extracted extracted = {.row.flags = (head & COMMON_FLAGS) |
                                            (head >> RARE_FLAGS_SHIFT & ~COMMON_FLAGS),
                               .has_id = head & HAS_ID};

        if (binding->keyed & SLOT_BIT(process)) {
            uint64 key = codec_unsigned(&codec, 0);
            if (head & HAS_NEW_KEY) {
                Datum parsed = parse_stored_text(binding->key, codec_read_text(&codec));
                PUSH(keys) = parsed;
            }
            codec_require(key - 1 < (uint64)keys.count);
            extracted.key = keys.items[key - 1];
        }
        code_time(&codec, &extracted.row.span, head & HAS_BOUNDS);
        codec_require(!extracted.has_id || id_type);
        if (extracted.has_id)
            extracted.id = id_type->class == VALUE_INTEGER
                               ? Int64GetDatum(codec_signed(&codec, 0))
                               : parse_stored_text(id_type, codec_read_text(&codec));
        if (binding->text_signals & SLOT_BIT(process))
            extracted.row.value =
                (int64)parse_stored_text(load->ids->texts.type, codec_read_text(&codec));
        else if (binding->signals & SLOT_BIT(process))
            extracted.row.value = codec_number(&codec, 0);
        load_add(load, process, is_reading, &extracted);
    }
}
