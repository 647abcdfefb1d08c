#include "test_host.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "core/base/vector.h"
#include "core/time/moment.h"

/* Each block of the arena is a malloc of its own, so that the sanitizers see its bounds. */
typedef struct Block {
    _Alignas(max_align_t) struct Block *previous;
    struct Block *next;
} Block;

static Block arena = {&arena, &arena};
static jmp_buf *handler;
static Fault caught;
static int64_t steps_left = INT64_MAX;

static void *link_block(Block *block)
{
    CHECK(block);
    *block = (Block){&arena, arena.next};
    arena.next = arena.next->previous = block;
    return block + 1;
}

static Block *unlink_block(void *memory)
{
    if (!memory)
        return NULL;
    Block *block = (Block *)memory - 1;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    return block;
}

void host_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s is false\n", file, line, condition);
    abort();
}

void *host_alloc(size_t size)
{
    return link_block(calloc(1, sizeof(Block) + size));
}

void *host_resize(void *block, size_t size)
{
    return link_block(realloc(unlink_block(block), sizeof(Block) + size));
}

void host_free(void *block)
{
    free(unlink_block(block));
}

void host_reset(void)
{
    for (Block *block = arena.next, *next; block != &arena; block = next) {
        next = block->next;
        free(block);
    }
    arena = (Block){&arena, &arena};
    steps_left = INT64_MAX;
}

void host_raise(const Fault *fault)
{
    CHECK(*fault->message && (!fault->source || fault->offset <= strlen(fault->source)));
    if (!handler) {
        fprintf(stderr, "uncaught fault: %s\n", fault->message);
        abort();
    }
    caught = *fault;
    longjmp(*handler, 1);
}

const Fault *host_try(void (*work)(void *context), void *context)
{
    jmp_buf here;
    jmp_buf *outer = handler;
    handler = &here;
    if (setjmp(here)) {
        handler = outer;
        return &caught;
    }
    work(context);
    handler = outer;
    return NULL;
}

void host_limit_steps(int64_t steps)
{
    steps_left = steps;
}

void host_check_interrupts(void)
{
    if (--steps_left < 0)
        RAISE(FAULT_LIMIT, "out of steps");
}

void host_check_stack(void)
{
}

char *host_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = host_alloc(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

/* A merge sort, since qsort_r differs between C libraries. */
void host_sort(void *items, size_t count, size_t size, Comparator compare, void *context)
{
    if (count < 2)
        return;
    char *middle = (char *)items + count / 2 * size;
    char *end = (char *)items + count * size;
    host_sort(items, count / 2, size, compare, context);
    host_sort(middle, count - count / 2, size, compare, context);

    char *merged = host_alloc(count * size);
    char *left = items;
    char *right = middle;
    for (size_t i = 0; i < count; i++) {
        char **next =
            right == end || (left < middle && compare(left, right, context) <= 0) ? &left : &right;
        memcpy(merged + i * size, *next, size);
        *next += size;
    }
    memcpy(items, merged, count * size);
    host_free(merged);
}

/* Here a duration is a bare number of microseconds. */
int64_t host_parse_duration(const char *text, const char *source, size_t offset)
{
    char *end;
    int64_t duration = strtoll(text, &end, 10);
    if (end == text || *end || duration > DURATION_MAX || duration < -DURATION_MAX)
        RAISE(FAULT_LITERAL, "invalid duration", .source = source, .offset = offset);
    return duration;
}

char *host_print_duration(int64_t microseconds)
{
    return host_format("%lld", (long long)microseconds);
}

int host_character(const char *text, uint32_t *unicode)
{
    int length = 1;
    *unicode = (unsigned char)*text;
    for (uint32_t lead = *unicode; lead >= 0xC0 && length < 4 && (text[length] & 0xC0) == 0x80;
         length++)
        *unicode = (*unicode << 6 | (text[length] & 0x3F)) & ((1U << (5 * length + 6)) - 1);
    return length;
}

char *host_fold_case(const char *name)
{
    char *folded = host_format("%s", name);
    for (char *c = folded; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return folded;
}

/* Never below the true number of edits, which is close enough for hints that nobody reads. */
int host_name_distance(const char *a, const char *b)
{
    int distance = 0;
    for (; *a && *b; a++, b++)
        distance += *a != *b;
    return distance + (int)(strlen(a) + strlen(b));
}
