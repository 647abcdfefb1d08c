#include "pg/scan/load_parts.h"

static char *rows_name(int part)
{
    return psprintf("rows%d", part);
}

static char *ids_name(int part)
{
    return psprintf("ids%d", part);
}

/* A segment of its own, since the files must outlast the workers. */
bool load_files_create(Load *load)
{
    if (load->files)
        return true;
    load->files = dsm_create(sizeof(SharedFileSet), DSM_CREATE_NULL_IF_MAXSEGMENTS);
    if (load->files)
        SharedFileSetInit(dsm_segment_address(load->files), load->files);
    return load->files != NULL;
}

dsm_segment *load_files_attach(dsm_handle handle)
{
    dsm_segment *segment = dsm_attach(handle);
    if (!segment)
        elog(ERROR, "could not map the files of a parallel scan");
    SharedFileSetAttach(dsm_segment_address(segment), segment);
    return segment;
}

int load_reserve_parts(Load *load, int count)
{
    load->last_part += count;
    return load->last_part - count + 1;
}

Load *load_begin_part(const Binding *binding, const Selection *selection, SharedFileSet *files,
                      int number)
{
    Load *load = load_new(binding, selection, temp_file_create_in(&files->fs, rows_name(number)));
    id_store_begin_part(load->ids, number, temp_file_create_in(&files->fs, ids_name(number)));
    return load;
}

LoadPart load_end_part(Load *load)
{
    RowStore *rows = load->rows;
    row_store_finish(rows);
    const LoadPart part = {load->ids->part, rows->runs.count, rows->spool->size,
                           load->ids->spool->size};
    spool_append(rows->spool, rows->runs.items, sizeof(Run) * rows->runs.count);
    load_close(load);
    return part;
}

static TempFile *open_file(SharedFileSet *files, const char *name)
{
    return temp_file_open_in(&files->fs, name);
}

void load_adopt_part(Load *load, SharedFileSet *files, const LoadPart *part)
{
    if (part->run_count == 0)
        return;
    PUSH(load->parts) = *part;
    Spool *spool = spool_new(0, open_file(files, rows_name(part->number)));
    PUSH(load->rows->adopted) = spool;
    for (int i = 0; i < part->run_count; i++) {
        Run *run = &PUSH(load->rows->runs);
        temp_file_read(spool->file, part->runs_offset + i * (int64)sizeof(Run), run, sizeof(Run));
        run->spool = spool;
    }
    if (part->ids_size > 0)
        id_store_adopt_part(load->ids, part->number, open_file(files, ids_name(part->number)),
                            part->ids_size);
}

void load_share_own_part(Load *load)
{
    SharedFileSet *files = dsm_segment_address(load->files);
    RowStore *rows = load->rows;
    LoadPart part = {0, 0, rows->spool->size, load->ids->spool->size};
    ASSERT(rows->next_stream == rows->streams && load->ids->part == 0);
    if (rows->spool->size == 0)
        return;
    Spool *copy = spool_new(0, temp_file_create_in(&files->fs, rows_name(0)));
    spool_copy(rows->spool, copy);
    FOR_EACH (run, rows->runs) {
        if (run->spool == rows->spool) {
            spool_append(copy, run, sizeof(Run));
            part.run_count++;
        }
    }
    spool_close(copy);
    copy = spool_new(0, temp_file_create_in(&files->fs, ids_name(0)));
    spool_copy(load->ids->spool, copy);
    spool_close(copy);
    PUSH(load->parts) = part;
}
