/* Starts parallel workers, and hands them the spec and whatever else their job needs. */
#pragma once

#include "pg/catalog/spec.h"

#include "access/parallel.h"

typedef struct Parcel {
    const void *bytes;
    size_t size;
} Parcel;

typedef struct Workers {
    ParallelContext *parallel;
    bool needs_leader; /* to do a share of the work */
} Workers;

/* For as much work as reading this many blocks. 0 wherever none can be started. */
int workers_worth_starting(int64 blocks);
/* Enters parallel mode. `entry` names an exported function. Fewer may start, or none. */
Workers workers_launch(const char *entry, int count, const Spec *spec, const Parcel *parcels,
                       int parcel_count);
/* The copy in shared memory. */
void *workers_parcel(shm_toc *contents, int index);
/* In a worker. Unless it `is_whole`, it may serve only for reading rows. */
Spec *workers_spec(shm_toc *contents, bool is_whole);
/* Raises their errors, and raises `*most` to the number that were started. */
void workers_wait(const Workers *workers, int *most);
/* The parcels go, and parallel mode ends. */
void workers_end(const Workers *workers);
