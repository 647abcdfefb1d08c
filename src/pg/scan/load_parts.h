/*
 * A load that several processes fill or read. Each part is two files, of runs and of ids, that one
 * process has written and closed. Part 0 is what the leader has read alone.
 */
#pragma once

#include "pg/scan/load.h"

#include "storage/sharedfileset.h"

/* Sets `files`, if it is not set. False if the server has no segment to spare. */
bool load_files_create(Load *load);
/* In a worker. The segment holds the SharedFileSet. */
dsm_segment *load_files_attach(dsm_handle handle);
/* Returns the first of `count` new numbers. */
int load_reserve_parts(Load *load, int count);

/* A load that writes part `number`. */
Load *load_begin_part(const Binding *binding, const Selection *selection, SharedFileSet *files,
                      int number);
/* Closes the load. */
LoadPart load_end_part(Load *load);
/* The part's rows become the load's. Its counts don't. */
void load_adopt_part(Load *load, SharedFileSet *files, const LoadPart *part);
/* After the last row: writes part 0, so that `parts` has all of the load's rows. */
void load_share_own_part(Load *load);
