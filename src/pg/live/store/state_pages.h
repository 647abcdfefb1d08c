/*
 * The middle of a key's long windows is stored in pages, which a visit reads only when it reaches
 * them. They are the rows of predrel._state_part that have negative numbers.
 */
#pragma once

#include "pg/common/own_table.h"

#include "core/shape/shape_codec.h"

typedef struct StatePage {
    int64 number;
    Bytes bytes;
    bool is_new;
} StatePage;

typedef struct StatePages {
    int64 last_number; /* Each new page gets a lower one. */
    int64 checksum;    /* This is the sum of the numbers of the stored pages. */
    VECTOR(StatePage) at_hand;
    int next;
} StatePages;

/* Keeps a copy in the current memory, until state_pages_write. Returns its number. */
int64 state_pages_put(StatePages *pages, const Bytes *bytes);
Codec state_pages_get(StatePages *pages, int32 monitor, const char *identity, int64 number);
/* Stores the new ones among `used`, and deletes all others. */
void state_pages_write(StatePages *pages, int32 monitor, const char *identity,
                       const PageNumbers *used);
