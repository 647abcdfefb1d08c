#include "pg/exec/parallel_keys.h"

#include "storage/buffile.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/exec/call.h"
#include "pg/scan/workers.h"

/* About as many rows as are detected in the time that it takes to read a block. */
#define ROWS_FOR_A_BLOCK 1024
#define FLOW_ROWS_FOR_A_BLOCK 256
#define NO_MORE_KEYS PG_UINT64_MAX

enum { PARCEL_JOB, PARCEL_PARTS, PARCEL_PROCESS, PARCEL_COUNT };

/* What one process has found. */
typedef struct Finding {
    bool has_file;
    Tally tally;
    Figures figures;
} Finding;

typedef struct Job {
    Request request; /* its pointers are the leader's */
    dsm_handle files;
    int part_count;
    int first_new_part;
    bool has_future;
    pg_atomic_uint64 unclaimed;
    pg_atomic_uint32 is_void; /* some formula needs the leader, outside parallel mode */
    Finding findings[FLEXIBLE_ARRAY_MEMBER]; /* the leader's, then the workers' */
} Job;

/* In a file, each row has this and then its columns. */
typedef struct RowHeader {
    uint64 key; /* its place */
    uint64 size;
    Moment finish;
} RowHeader;

typedef struct RowFile {
    BufFile *file;
    RowHeader next;
} RowFile;

struct ParallelKeys {
    SolutionRow *row;
    VECTOR(RowFile) files;
};

static char *file_name(int member)
{
    return psprintf("solutions%d", member);
}

static void write_row(BufFile *file, uint64 key, const SolutionRow *row)
{
    static const int lengths[SOLUTION_COLUMNS + 1] = {-1, sizeof(Span), -1, -1, sizeof(Oid), -1};
    RowHeader header = {key, 0, row->finish};
    for (int i = 0; i <= SOLUTION_COLUMNS; i++)
        header.size +=
            datumEstimateSpace(row->values[i], row->nulls[i], i == SOLUTION_VERDICT, lengths[i]);
    char *bytes = palloc(header.size);
    char *end = bytes;
    for (int i = 0; i <= SOLUTION_COLUMNS; i++)
        datumSerialize(row->values[i], row->nulls[i], i == SOLUTION_VERDICT, lengths[i], &end);
    BufFileWrite(file, &header, sizeof(header));
    BufFileWrite(file, bytes, header.size);
    pfree(bytes);
}

static bool is_void(Job *job, const DetectCursor *cursor)
{
    if (cursor->keys.evaluator && cursor->keys.evaluator->is_void)
        pg_atomic_write_u32(&job->is_void, true);
    return pg_atomic_read_u32(&job->is_void);
}

static void detect_share(Job *job, const LoadPart *parts, int member, SharedFileSet *files,
                         Request request)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel share", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    SharedKeys shared = {files,           parts,
                         job->part_count, job->first_new_part + member,
                         &job->unclaimed, job->has_future};
    BufFile *file = BufFileCreateFileSet(&files->fs, file_name(member));
    request.reads_all_times = true;
    DetectCursor *cursor = cursor_new(&request);
    cursor->keys.shared = &shared;
    cursor_open(cursor);
    while (!is_void(job, cursor) && cursor_next_key(cursor))
        for (SolutionRow *row; !is_void(job, cursor) && (row = cursor_next_row_of_key(cursor));)
            write_row(file, shared.place, row);
    BufFileWrite(file, &(RowHeader){NO_MORE_KEYS}, sizeof(RowHeader));
    BufFileClose(file);
    cursor_close(cursor);
    job->findings[member] = (Finding){true, cursor->keys.tally, cursor->keys.figures};
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

PGDLLEXPORT void predrel_detect_worker(dsm_segment *segment, shm_toc *contents);

void predrel_detect_worker(dsm_segment *segment, shm_toc *contents)
{
    Job *job = workers_parcel(contents, PARCEL_JOB);
    dsm_segment *files = load_files_attach(job->files);
    Request request = job->request;
    request.spec = workers_spec(contents, true);
    if (request.process) {
        request.process = workers_parcel(contents, PARCEL_PROCESS);
        request.spec = spec_of_process(request.spec, request.process);
    }
    detect_share(job, workers_parcel(contents, PARCEL_PARTS), 1 + ParallelWorkerNumber,
                 dsm_segment_address(files), request);
    dsm_detach(files);
}

static void read_bytes(const RowFile *file, void *bytes, size_t size)
{
    if (BufFileRead(file->file, bytes, size) != size)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file"));
}

static ParallelKeys *take_findings(DetectCursor *cursor, const Job *job, int members)
{
    SharedFileSet *files = dsm_segment_address(cursor->keys.load->files);
    Tally *tally = &cursor->keys.tally;
    ParallelKeys *keys = NEW(ParallelKeys);
    keys->row = cursor->row;
    for (int member = 0; member < members; member++) {
        const Finding *finding = &job->findings[member];
        if (!finding->has_file)
            continue;
        tally->conflicts |= finding->tally.conflicts;
        tally->left_undecided |= finding->tally.left_undecided;
        tally->gave_up |= finding->tally.gave_up;
        figures_add(&cursor->keys.figures, &finding->figures);
        RowFile *file = &PUSH(keys->files);
        file->file = BufFileOpenFileSet(&files->fs, file_name(member), O_RDONLY, false);
        read_bytes(file, &file->next, sizeof(RowHeader));
    }
    return keys;
}

static int count_workers(const DetectCursor *cursor)
{
    const Load *load = cursor->keys.load;
    const int64 per_block = cursor->request.spec->flow ? FLOW_ROWS_FOR_A_BLOCK : ROWS_FOR_A_BLOCK;
    int64 rows = 0;
    FOR_SLOTS (process, cursor->request.processes)
        rows += load->counts[process].kept;
    /* Rows that the leader has read alone would first have to be copied to files. */
    return load->parts.count > 0 ? workers_worth_starting((rows + per_block - 1) / per_block) : 0;
}

ParallelKeys *parallel_keys_detect(DetectCursor *cursor)
{
    const Request *request = &cursor->request;
    if (request->spec->layout != LAYOUT_LOCAL || request->spec->is_parallel_unsafe ||
        request->keys || request->max_solutions != INT64_MAX ||
        !key_cursor_read_whole(&cursor->keys))
        return NULL;
    const int count = count_workers(cursor);
    if (count == 0)
        return NULL;

    Load *load = cursor->keys.load;
    const char *process = request->process ? request->process : "";
    const size_t job_size = offsetof(Job, findings) + sizeof(Finding) * (count + 1);
    Job *job = palloc0(job_size);
    load_share_own_part(load);
    *job = (Job){*request, dsm_segment_handle(load->files), load->parts.count,
                 load_reserve_parts(load, count + 1), load->stamps.has_future};
    job->request.age = key_cursor_age(&cursor->keys);
    pg_atomic_init_u64(&job->unclaimed, 0);
    pg_atomic_init_u32(&job->is_void, false);

    Workers workers = workers_launch(
        "predrel_detect_worker", count, request->spec,
        (Parcel[]){[PARCEL_JOB] = {job, job_size},
                   [PARCEL_PARTS] = {load->parts.items, sizeof(LoadPart) * load->parts.count},
                   [PARCEL_PROCESS] = {process, strlen(process) + 1}},
        PARCEL_COUNT);
    job = workers_parcel(workers.parallel->toc, PARCEL_JOB);
    if (workers.needs_leader)
        detect_share(job, load->parts.items, 0, dsm_segment_address(load->files), job->request);
    int launched = 0;
    workers_wait(&workers, &launched);
    ParallelKeys *keys =
        pg_atomic_read_u32(&job->is_void) ? NULL : take_findings(cursor, job, count + 1);
    cursor->keys.figures.detecting_workers = keys ? launched : 0;
    workers_end(&workers);
    return keys;
}

SolutionRow *parallel_keys_next(ParallelKeys *keys)
{
    SolutionRow *row = keys->row;
    RowFile *first = keys->files.items;
    CHECK_FOR_INTERRUPTS();
    FOR_EACH (file, keys->files)
        first = file->next.key < first->next.key ? file : first;
    if (first->next.key == NO_MORE_KEYS)
        return NULL;

    MemoryContextReset(row->scratch);
    MemoryContext caller = MemoryContextSwitchTo(row->scratch);
    char *bytes = palloc(first->next.size);
    read_bytes(first, bytes, first->next.size);
    for (int i = 0; i <= SOLUTION_COLUMNS; i++)
        row->values[i] = datumRestore(&bytes, &row->nulls[i]);
    MemoryContextSwitchTo(caller);
    row->finish = first->next.finish;
    read_bytes(first, &first->next, sizeof(RowHeader));
    return row;
}

void parallel_keys_close(ParallelKeys *keys)
{
    FOR_EACH (file, keys->files)
        BufFileClose(file->file);
}
