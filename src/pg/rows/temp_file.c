#include "pg/rows/temp_file.h"

#include <fcntl.h>

#include "commands/tablespace.h"
#include "executor/instrument.h"
#include "storage/bufmgr.h"
#include "utils/wait_event.h"

#include "core/base/vector.h"

#define BUFFER_BYTES ((size_t)4 * BLCKSZ)
#define SMALL_READ (BLCKSZ / 8)
/* More in one call is no faster. */
#define MOST_BYTES ((size_t)128 * 1024)

struct TempFile {
    File file;
    bool is_shared;
    /* The buffer holds the bytes from `start` to `end`. */
    int64 start;
    int64 end;
    bool is_dirty;
    char *buffer;
};

static TempFile *wrap(File file, bool is_shared, size_t buffer_size)
{
    TempFile *result = NEW(TempFile);
    *result = (TempFile){file, is_shared, .buffer = palloc(buffer_size)};
    return result;
}

TempFile *temp_file_create(void)
{
    PrepareTempTablespaces();
    return wrap(OpenTemporaryFile(false), false, BUFFER_BYTES);
}

TempFile *temp_file_create_in(FileSet *set, const char *name)
{
    return wrap(FileSetCreate(set, name), true, BUFFER_BYTES);
}

TempFile *temp_file_open_in(FileSet *set, const char *name)
{
    const File file = FileSetOpen(set, name, O_RDONLY);
    if (file <= 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open temporary file \"%s\": %m", name));
    return wrap(file, true, BLCKSZ);
}

/* For EXPLAIN (BUFFERS), with the two that follow. */
static int64 count_blocks(int64 offset, int size)
{
    return (offset + size + BLCKSZ - 1) / BLCKSZ - (offset + BLCKSZ - 1) / BLCKSZ;
}

static instr_time read_clock(void)
{
    instr_time now;
    INSTR_TIME_SET_ZERO(now);
    if (track_io_timing)
        INSTR_TIME_SET_CURRENT(now);
    return now;
}

static void add_time_since(instr_time began, instr_time *total)
{
    const instr_time now = read_clock();
    INSTR_TIME_ACCUM_DIFF(*total, now, began);
}

static void write_through(const TempFile *file, int64 offset, const char *bytes, size_t size)
{
    const instr_time began = read_clock();
    for (size_t done = 0; done < size;) {
        const int64 place = offset + (int64)done;
        const int count = (int)FileWrite(file->file, unconstify(char *, bytes) + done,
                                         Min(size - done, MOST_BYTES - place % MOST_BYTES), place,
                                         WAIT_EVENT_BUFFILE_WRITE);
        if (count <= 0)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not write to file \"%s\": %m", FilePathName(file->file)));
        pgBufferUsage.temp_blks_written += count_blocks(place, count);
        done += count;
    }
    add_time_since(began, &pgBufferUsage.temp_blk_write_time);
}

/* Returns how many bytes it has read, which is at least `least`. */
static size_t read_through(const TempFile *file, int64 offset, char *bytes, size_t least,
                           size_t most)
{
    const instr_time began = read_clock();
    size_t done = 0;
    while (done < least) {
        const int64 place = offset + (int64)done;
        const int count = (int)FileRead(file->file, bytes + done, Min(most - done, MOST_BYTES),
                                        place, WAIT_EVENT_BUFFILE_READ);
        if (count < 0)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not read file \"%s\": %m", FilePathName(file->file)));
        if (count == 0)
            ereport(ERROR, errcode(ERRCODE_IO_ERROR),
                    errmsg("file \"%s\" ends too soon", FilePathName(file->file)));
        pgBufferUsage.temp_blks_read += count_blocks(place, count);
        done += count;
    }
    add_time_since(began, &pgBufferUsage.temp_blk_read_time);
    return done;
}

static void flush(TempFile *file)
{
    if (file->is_dirty)
        write_through(file, file->start, file->buffer, file->end - file->start);
    file->is_dirty = false;
}

void temp_file_write(TempFile *file, int64 offset, const void *bytes, size_t size)
{
    if (!file->is_dirty || offset != file->end || offset - file->start + size > BUFFER_BYTES) {
        flush(file);
        file->start = file->end = offset;
    }
    if (size >= BUFFER_BYTES) {
        write_through(file, offset, bytes, size);
    } else if (size > 0) {
        memcpy(file->buffer + (offset - file->start), bytes, size);
        file->end += (int64)size;
        file->is_dirty = true;
    }
}

void temp_file_read(TempFile *file, int64 offset, void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (offset < file->start || offset + (int64)size > file->end) {
        flush(file);
        if (size > SMALL_READ) {
            read_through(file, offset, bytes, size, size);
            return;
        }
        /* A little of what comes before is often wanted too. */
        const int64 start = offset - offset % (BLCKSZ / 2);
        file->start = file->end = start;
        file->end += (int64)read_through(file, start, file->buffer, offset - start + size, BLCKSZ);
    }
    memcpy(bytes, file->buffer + (offset - file->start), size);
}

void temp_file_close(TempFile *file)
{
    if (file->is_shared)
        flush(file);
    FileClose(file->file);
    pfree(file->buffer);
    pfree(file);
}
