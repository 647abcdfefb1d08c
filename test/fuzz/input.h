/* What every libFuzzer target needs. Each *.c here is one, and must end with host_reset. */
#pragma once

#include <string.h>

#include "../unit/test_host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline char *input_text(const uint8_t *data, size_t size)
{
    return memcpy(host_alloc(size + 1), data, size);
}
