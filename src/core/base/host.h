/*
 * All that the core asks of the program around it. The server
 * provides it in pg/common/host.c; tests and fuzzers provide their own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum FaultKind {
    FAULT_SYNTAX,  /* a malformed pattern */
    FAULT_LITERAL, /* a malformed value */
    FAULT_UNKNOWN, /* a name that matches nothing */
    FAULT_INVALID, /* well formed, but meaningless */
    FAULT_UNSUPPORTED,
    FAULT_LIMIT,
    FAULT_CORRUPT,
} FaultKind;

typedef struct Fault {
    FaultKind kind;
    const char *message;
    const char *detail;
    const char *hint;
    const char *source; /* the text that `offset` points into, or NULL */
    size_t offset;
} Fault;

/* Never returns. The host frees what the core allocated, so the core needs no cleanup paths. */
__attribute__((noreturn)) void host_raise(const Fault *fault);
#define RAISE(fault_kind, ...) host_raise(&(Fault){.kind = (fault_kind), .message = __VA_ARGS__})

/* An invariant. The tests define PREDREL_ASSERTIONS; elsewhere the condition is not evaluated. */
#ifdef PREDREL_ASSERTIONS
#define ASSERT(condition)                                                                          \
    ((condition) ? (void)0 : host_assertion_failed(#condition, __FILE__, __LINE__))
#else
#define ASSERT(condition) ((void)sizeof(condition))
#endif
__attribute__((noreturn)) void host_assertion_failed(const char *condition, const char *file,
                                                     int line);

void *host_alloc(size_t size);               /* zeroed */
void *host_resize(void *block, size_t size); /* block may be NULL; the growth is not zeroed */
void host_free(void *block);                 /* block may be NULL */
__attribute__((format(printf, 1, 2))) char *host_format(const char *format, ...);

void host_check_interrupts(void);
void host_check_stack(void);

typedef int (*Comparator)(const void *a, const void *b, void *context);
void host_sort(void *items, size_t count, size_t size, Comparator compare, void *context);

/* Microseconds. `source` and `offset` say where to point if the text is no duration. */
int64_t host_parse_duration(const char *text, const char *source, size_t offset);
char *host_print_duration(int64_t microseconds);

/* Decodes the character that `text` begins with, and returns its length in bytes. */
int host_character(const char *text, uint32_t *unicode);
char *host_fold_case(const char *name);
/* The number of edits between two names. */
int host_name_distance(const char *a, const char *b);
