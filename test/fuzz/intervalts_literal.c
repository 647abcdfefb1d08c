/* Splitting an intervalts literal into its timestamps. */
#include "input.h"
#include "core/time/span_text.h"

static void check_part(const char *literal, const char *part)
{
    CHECK(*part && strstr(literal, part) && !strstr(part, ".."));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *literal = input_text(data, size);
    int commas = span_text_count_commas(literal);
    for (int comma = 0; comma <= commas && comma <= SPAN_TEXT_MAX_COMMAS; comma++) {
        SpanText parts;
        if (span_text_split(literal, comma, &parts))
            continue;
        check_part(literal, parts.start.earliest);
        check_part(literal, parts.start.latest);
        if (parts.is_period) {
            check_part(literal, parts.end.earliest);
            check_part(literal, parts.end.latest);
        }
    }
    host_reset();
    return 0;
}
