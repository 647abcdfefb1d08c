#include "core/flow/ranked_numbers.h"

#include <math.h>

/* To move half of a block costs about as much as to search it. */
#define BLOCK_SIZE 128

/* Returns the first block whose greatest number is not less, or else the last one. */
static int block_for(const RankedNumbers *ranked, double number)
{
    const RankedBlock *first = ranked->blocks.items;
    for (int length = ranked->blocks.count; length > 1;) {
        const int half = length / 2;
        first += first[half - 1].greatest < number ? half : 0;
        length -= half;
    }
    return (int)(first - ranked->blocks.items);
}

/* Returns how many of the block's numbers are less. */
static int place_in(const RankedBlock *block, double number)
{
    const double *first = block->numbers;
    for (int length = block->count + 1; length > 1;) {
        const int half = length / 2;
        first += first[half - 1] < number ? half : 0;
        length -= half;
    }
    return (int)(first - block->numbers);
}

static RankedBlock *insert_block(RankedNumbers *ranked, int place)
{
    PUSH(ranked->blocks) = (RankedBlock){0};
    RankedBlock *block = &ranked->blocks.items[place];
    memmove(block + 1, block, sizeof(RankedBlock) * (ranked->blocks.count - 1 - place));
    *block = (RankedBlock){.numbers = host_resize(NULL, sizeof(double) * BLOCK_SIZE)};
    return block;
}

static void split_block(RankedNumbers *ranked, int place)
{
    RankedBlock *upper = insert_block(ranked, place + 1);
    RankedBlock *lower = upper - 1;
    lower->count = upper->count = BLOCK_SIZE / 2;
    memcpy(upper->numbers, lower->numbers + lower->count, sizeof(double) * upper->count);
    upper->greatest = lower->greatest;
    lower->greatest = lower->numbers[lower->count - 1];
    ranked->cursor += place < ranked->cursor;
    host_check_interrupts();
}

void ranked_add(RankedNumbers *ranked, double number)
{
    if (ranked->blocks.count == 0)
        insert_block(ranked, 0);
    const int index = block_for(ranked, number);
    RankedBlock *block = &ranked->blocks.items[index];
    double *place = block->numbers + place_in(block, number);
    memmove(place + 1, place, sizeof(double) * (block->numbers + block->count++ - place));
    *place = number + 0.0;
    block->greatest = block->numbers[block->count - 1];
    ranked->count++;
    ranked->before_cursor += index < ranked->cursor;
    if (block->count == BLOCK_SIZE)
        split_block(ranked, index);
}

static void remove_block(RankedNumbers *ranked, int index)
{
    RankedBlock *block = &ranked->blocks.items[index];
    host_free(block->numbers);
    memmove(block, block + 1, sizeof(RankedBlock) * (--ranked->blocks.count - index));
    if (index < ranked->cursor)
        ranked->cursor--;
    else if (ranked->cursor == ranked->blocks.count)
        ranked->before_cursor -= ranked->blocks.items[--ranked->cursor].count;
}

void ranked_remove(RankedNumbers *ranked, double number)
{
    codec_require(ranked->count > 0);
    const int index = block_for(ranked, number);
    RankedBlock *block = &ranked->blocks.items[index];
    const int place = place_in(block, number);
    codec_require(place < block->count--);
    memmove(block->numbers + place, block->numbers + place + 1,
            sizeof(double) * (block->count - place));
    ranked->count--;
    ranked->before_cursor -= index < ranked->cursor;
    if (block->count > 0)
        block->greatest = block->numbers[block->count - 1];
    else if (ranked->count > 0)
        remove_block(ranked, index);
}

static double number_at(RankedNumbers *ranked, int64_t rank)
{
    const RankedBlock *blocks = ranked->blocks.items;
    while (rank < ranked->before_cursor)
        ranked->before_cursor -= blocks[--ranked->cursor].count;
    while (rank >= ranked->before_cursor + blocks[ranked->cursor].count)
        ranked->before_cursor += blocks[ranked->cursor++].count;
    return blocks[ranked->cursor].numbers[rank - ranked->before_cursor];
}

double ranked_percentile(RankedNumbers *ranked, double fraction)
{
    const double place = fraction * (double)(ranked->count - 1);
    const int64_t rank = (int64_t)place;
    const double below = number_at(ranked, rank);
    if ((double)rank == place)
        return below;
    const double above = number_at(ranked, rank + 1);
    return above == below ? below : below + (place - (double)rank) * (above - below);
}

void ranked_free(RankedNumbers *ranked)
{
    FOR_EACH (block, ranked->blocks)
        host_free(block->numbers);
    host_free(ranked->blocks.items);
    *ranked = (RankedNumbers){0};
}

void ranked_code(Codec *codec, RankedNumbers *ranked)
{
    const int64_t count = (int64_t)codec_unsigned(codec, ranked->count);
    for (int64_t rank = 0; rank < count; rank++) {
        const double had = codec->output ? number_at(ranked, rank) : 0;
        const double number = codec_double(codec, had);
        codec_require(!isnan(number));
        if (!codec->output)
            ranked_add(ranked, number);
    }
}
