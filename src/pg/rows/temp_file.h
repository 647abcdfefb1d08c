/*
 * A temporary file. A BufFile passes everything through a buffer of one block, at which the kernel
 * takes twice as long. Here only small reads and writes are buffered.
 */
#pragma once

#include "pg/common/compat.h"

#include "storage/fileset.h"

typedef struct TempFile TempFile;

/* It belongs to the current resource owner, and is deleted when it is closed. */
TempFile *temp_file_create(void);
/* Other processes can open it, for reading, once it is closed. */
TempFile *temp_file_create_in(FileSet *set, const char *name);
TempFile *temp_file_open_in(FileSet *set, const char *name);
void temp_file_close(TempFile *file);

/* `offset` is not past the end. */
void temp_file_write(TempFile *file, int64 offset, const void *bytes, size_t size);
void temp_file_read(TempFile *file, int64 offset, void *bytes, size_t size);
