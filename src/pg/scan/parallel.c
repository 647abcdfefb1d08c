/*
 * Reads a large table with parallel workers. Each takes a range of blocks, so an ordered log stays
 * ordered, and leaves its runs in a file that the leader then reads like its own.
 */
#include "pg/scan/load.h"

#include "access/parallel.h"
#include "access/relation.h"
#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "storage/sharedfileset.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "pg/scan/progress.h"

#define KEY_JOB 1
#define KEY_DEFINITION 2
#define KEY_NAME 3
#define MAX_WORKERS 32
/* A worker takes some milliseconds to start: worth it at this many times
 * min_parallel_table_scan_size. */
#define SIZE_FACTOR 4

typedef struct Part {
    RowCounts counts[MAX_SLOTS];
    int64 runs_offset; /* the file ends with the list of its runs */
    int run_count;
} Part;

typedef struct Job {
    Selection selection;
    dsm_handle files; /* a segment of its own, since the files must outlast the workers */
    Oid sources[MAX_SLOTS];
    int source_index;
    BlockNumber blocks;
    int part_count;
    pg_atomic_uint32 next_part;
    Part parts[MAX_WORKERS]; /* by worker */
} Job;

static char *file_name(int worker)
{
    return psprintf("rows%d", worker);
}

static void scan_parts(Job *job, Load *load, const SourceScan *scan)
{
    int level = NewGUCNestLevel();
    setting_override("enable_seqscan", "off");
    for (uint32 part;
         (part = pg_atomic_fetch_add_u32(&job->next_part, 1)) < (uint32)job->part_count;) {
        BlockNumber first = (uint64)job->blocks * part / job->part_count;
        BlockNumber end = (uint64)job->blocks * (part + 1) / job->part_count;
        if (first < end)
            load_scan(load, scan, source_scan_plan_blocks(scan, first, end));
        /* A run that spanned two ranges would overlap those of the ranges between. */
        row_store_flush(load->rows);
    }
    AtEOXact_GUC(true, level);
}

PGDLLEXPORT void predrel_load_worker(dsm_segment *segment, shm_toc *contents);

void predrel_load_worker(dsm_segment *segment, shm_toc *contents)
{
    Job *job = shm_toc_lookup(contents, KEY_JOB, false);
    Part *part = &job->parts[ParallelWorkerNumber];
    dsm_segment *file_segment = dsm_attach(job->files);
    if (!file_segment)
        elog(ERROR, "could not map the files of a parallel scan");
    SharedFileSet *files = dsm_segment_address(file_segment);
    SharedFileSetAttach(files, file_segment);

    const Binding *binding =
        binding_new(spec_of_sources(shm_toc_lookup(contents, KEY_NAME, false),
                                    shm_toc_lookup(contents, KEY_DEFINITION, false), job->sources));
    Load *load = load_new(binding, &job->selection,
                          BufFileCreateFileSet(&files->fs, file_name(ParallelWorkerNumber)));
    scan_parts(
        job, load,
        source_scan_plan(binding, &binding->sources.items[job->source_index], &job->selection));

    RowStore *rows = load->rows;
    memcpy(part->counts, load->counts, sizeof(part->counts));
    part->runs_offset = rows->spool->size;
    part->run_count = rows->runs.count;
    spool_append(rows->spool, rows->runs.items, sizeof(Run) * rows->runs.count);
    load_close(load);
    dsm_detach(file_segment);
}

static void adopt_part(Load *load, const Part *part, SharedFileSet *files, int worker)
{
    FOR_SLOTS (process, load->selection->processes) {
        row_counts_add(&load->counts[process], &part->counts[process]);
        progress_add_rows(part->counts[process].kept);
    }
    if (part->run_count == 0)
        return;
    Spool *spool = spool_new(0, BufFileOpenFileSet(&files->fs, file_name(worker), O_RDONLY, false));
    PUSH(load->rows->adopted) = spool;
    for (int i = 0; i < part->run_count; i++) {
        Run *run = &PUSH(load->rows->runs);
        spool_read_file(spool, part->runs_offset + i * (int64)sizeof(Run), sizeof(Run), run);
        run->spool = spool;
    }
}

static int count_workers(const Load *load, const SourceScan *scan, BlockNumber *blocks)
{
    if (!IsUnderPostmaster || IsInParallelMode() || !scan->is_parallel_safe || !enable_tidscan ||
        load->sieve || load->selection->keys || !OidIsValid(scan->source->relation) ||
        !IsA(scan->plan->planTree, SeqScan))
        return 0;
    if (load->binding->text_signals & scan->processes)
        return 0;
    FOR_SLOTS (process, scan->processes)
        if (load->binding->ids[process] && load->binding->ids[process]->class != VALUE_INTEGER)
            return 0;

    Relation relation = relation_open(scan->source->relation, NoLock);
    bool is_plain = relation->rd_rel->relkind == RELKIND_RELATION &&
                    !relation->rd_rel->relhassubclass && !RelationUsesLocalBuffers(relation);
    *blocks = is_plain ? RelationGetNumberOfBlocks(relation) : 0;
    relation_close(relation, NoLock);

    int workers = 0;
    for (int64 size = Max(1, (int64)SIZE_FACTOR * min_parallel_table_scan_size); size <= *blocks;
         size *= 3)
        workers++;
    return Min(Min(workers, MAX_WORKERS), max_parallel_workers_per_gather);
}

static void *share(ParallelContext *parallel, uint64 key, const void *bytes, size_t size)
{
    void *copy = memcpy(shm_toc_allocate(parallel->toc, size), bytes, size);
    shm_toc_insert(parallel->toc, key, copy);
    return copy;
}

bool load_in_parallel(Load *load, const SourceScan *scan)
{
    const Spec *spec = load->binding->spec;
    BlockNumber blocks = 0;
    int workers = count_workers(load, scan, &blocks);
    dsm_segment *file_segment =
        workers > 0 ? dsm_create(sizeof(SharedFileSet), DSM_CREATE_NULL_IF_MAXSEGMENTS) : NULL;
    if (!file_segment)
        return false;
    SharedFileSet *files = dsm_segment_address(file_segment);
    SharedFileSetInit(files, file_segment);
    PUSH(load->segments) = file_segment;

    Job *job = NEW(Job);
    *job = (Job){*load->selection,
                 dsm_segment_handle(file_segment),
                 {0},
                 (int)(scan->source - load->binding->sources.items),
                 blocks,
                 workers + 1};
    for (int process = 0; process < spec_process_count(spec); process++)
        job->sources[process] = spec->origins[process].relation;

    EnterParallelMode();
    ParallelContext *parallel =
        CreateParallelContext("$libdir/predrel", "predrel_load_worker", workers);
    shm_toc_estimate_chunk(&parallel->estimator, sizeof(Job));
    shm_toc_estimate_chunk(&parallel->estimator, VARSIZE(spec->definition));
    shm_toc_estimate_chunk(&parallel->estimator, strlen(spec->name) + 1);
    shm_toc_estimate_keys(&parallel->estimator, 3);
    InitializeParallelDSM(parallel);
    job = share(parallel, KEY_JOB, job, sizeof(Job));
    share(parallel, KEY_DEFINITION, spec->definition, VARSIZE(spec->definition));
    share(parallel, KEY_NAME, spec->name, strlen(spec->name) + 1);
    pg_atomic_init_u32(&job->next_part, 0);

    LaunchParallelWorkers(parallel);
    scan_parts(job, load, scan);
    WaitForParallelWorkersToFinish(parallel);
    for (int worker = 0; worker < workers; worker++)
        adopt_part(load, &job->parts[worker], files, worker);
    DestroyParallelContext(parallel);
    ExitParallelMode();
    return true;
}
