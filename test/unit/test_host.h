/* The core without a server: what tests and fuzzers get beyond core/base/host.h. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "core/base/host.h"

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Runs `work`, and returns the fault that it raised, or NULL. Outside it, a fault aborts. */
const Fault *host_try(void (*work)(void *context), void *context);
/* Frees all that was allocated, and lifts the step limit. */
void host_reset(void);
/* After this many more interrupt checks, each one raises FAULT_LIMIT: a repeatable timeout. */
void host_limit_steps(int64_t steps);
