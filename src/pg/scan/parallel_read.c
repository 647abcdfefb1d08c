#include "pg/scan/parallel_read.h"

#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "pg/scan/intake.h"
#include "pg/scan/load_parts.h"
#include "pg/scan/progress.h"
#include "pg/scan/workers.h"

#define DIRECT_READ_SPEEDUP 2
/* Enough for all to finish at about the same time, though each range ends a run. */
#define RANGES_EACH 8
#define MIN_RANGE_BLOCKS 256

enum { PARCEL_JOB, PARCEL_TABLES, PARCEL_SCAN, PARCEL_COUNT };

typedef struct TableSize {
    int plan_node;
    BlockNumber blocks;
} TableSize;

/* What one process has read. */
typedef struct Share {
    LoadPart part;
    RowCounts counts[MAX_SLOTS];
    StampSummary stamps;
    Figures figures;
    NameData near_names[MAX_SLOTS];
} Share;

typedef struct ReadJob {
    Selection selection; /* without its keys: the plan has those */
    SlotSet processes;
    bool is_direct;
    bool only_filters;
    dsm_handle files;
    int first_part;
    int table_count;
    int64 blocks; /* of all tables, laid end to end */
    int range_count;
    pg_atomic_uint32 next_range;
    Share shares[FLEXIBLE_ARRAY_MEMBER]; /* the leader's, then the workers' */
} ReadJob;

static PlanState *find_table(List *tables, int plan_node)
{
    ListCell *cell;
    foreach (cell, tables)
        if (((PlanState *)lfirst(cell))->plan->plan_node_id == plan_node)
            return lfirst(cell);
    elog(ERROR, "a parallel worker has pruned other partitions than its leader");
}

/* The ranges get ever shorter, so that nobody waits long for the last. */
static int64 start_of_range(const ReadJob *job, int64 range)
{
    const int64 count = job->range_count;
    return job->blocks - job->blocks * (count - range) * (count - range) / (count * count);
}

static void read_range(const ReadJob *job, const TableSize *sizes, int range, Load *load,
                       const SourceScan *scan, List *tables)
{
    int64 first = start_of_range(job, range);
    int64 end = start_of_range(job, range + 1);
    for (const TableSize *size = sizes; size < sizes + job->table_count; size++) {
        const int64 from = Max(first, 0);
        const int64 to = Min(end, size->blocks);
        if (from < to)
            intake_table(load, scan, find_table(tables, size->plan_node),
                         (BlockRange){(BlockNumber)from, (BlockNumber)(to - from)});
        first -= size->blocks;
        end -= size->blocks;
    }
    /* A run that spanned two ranges would overlap those of the ranges between. */
    row_store_flush(load->rows);
}

static void read_share(ReadJob *job, const TableSize *sizes, int member, SharedFileSet *files,
                       const Binding *binding, const SourceScan *scan, List *tables)
{
    Share *share = &job->shares[member];
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel share", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Load *load = load_begin_part(binding, &job->selection, files, job->first_part + member);
    for (uint32 range;
         (range = pg_atomic_fetch_add_u32(&job->next_range, 1)) < (uint32)job->range_count;)
        read_range(job, sizes, (int)range, load, scan, tables);
    memcpy(share->counts, load->counts, sizeof(share->counts));
    share->stamps = load->stamps;
    share->figures = load->figures;
    FOR_SLOTS (process, job->processes)
        if (load->near_names[process] && strlen(load->near_names[process]) < NAMEDATALEN)
            strlcpy(NameStr(share->near_names[process]), load->near_names[process], NAMEDATALEN);
    share->part = load_end_part(load);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

/* The plan, and then the expressions of each process. */
static char *print_scan(const SourceScan *scan)
{
    List *nodes = list_make1(scan->plan);
    FOR_SLOTS (process, scan->processes)
        for (Role role = 0; role < ROLE_COUNT; role++)
            nodes = lappend(nodes, scan->expressions[process][role]);
    return nodeToString(nodes);
}

static SourceScan parse_scan(const ReadJob *job, const char *text)
{
    List *nodes = stringToNode(text);
    SourceScan scan = {.processes = job->processes,
                       .expressions = NEW_ARRAY(Expressions, MAX_SLOTS),
                       .plan = linitial(nodes),
                       .is_direct = job->is_direct,
                       .only_filters = job->only_filters};
    int next = 1;
    FOR_SLOTS (process, scan.processes)
        for (Role role = 0; role < ROLE_COUNT; role++)
            scan.expressions[process][role] = list_nth(nodes, next++);
    return scan;
}

PGDLLEXPORT void predrel_load_worker(dsm_segment *segment, shm_toc *contents);

void predrel_load_worker(dsm_segment *segment, shm_toc *contents)
{
    ReadJob *job = workers_parcel(contents, PARCEL_JOB);
    dsm_segment *files = load_files_attach(job->files);
    const Binding *binding = binding_new(workers_spec(contents, false));
    const SourceScan scan = parse_scan(job, workers_parcel(contents, PARCEL_SCAN));
    QueryDesc *query = source_scan_start(&scan);
    read_share(job, workers_parcel(contents, PARCEL_TABLES), 1 + ParallelWorkerNumber,
               dsm_segment_address(files), binding, &scan, source_scan_tables(query));
    source_scan_end(query);
    dsm_detach(files);
}

static void take_share(Load *load, const Share *share, bool is_own)
{
    FOR_SLOTS (process, load->selection->processes) {
        const char *near_name = NameStr(share->near_names[process]);
        row_counts_add(&load->counts[process], &share->counts[process]);
        load_offer_name(load, (int)process, *near_name ? near_name : NULL);
    }
    stamp_summary_add(&load->stamps, &share->stamps);
    figures_add(&load->figures, &share->figures);
    progress_add_rows(is_own ? 0 : share->figures.rows);
    load_adopt_part(load, dsm_segment_address(load->files), &share->part);
}

bool read_in_parallel(Load *load, const SourceScan *scan, List *tables)
{
    const Spec *spec = load->binding->spec;
    if (workers_worth_starting(PG_INT64_MAX) == 0 || !scan->is_parallel_safe || load->sieve ||
        (spec->query && spec->is_parallel_unsafe))
        return false;
    TableSize *sizes = NEW_ARRAY(TableSize, list_length(tables));
    int64 blocks = 0;
    ListCell *cell;
    foreach (cell, tables) {
        const PlanState *table = lfirst(cell);
        Relation relation = table_scan_of(lfirst(cell))->ss_currentRelation;
        TableSize *size = &sizes[foreach_current_index(cell)];
        /* First, or SERIALIZABLE would miss a row that is put into a new block meanwhile. */
        PredicateLockRelation(relation, table->state->es_snapshot);
        *size = (TableSize){table->plan->plan_node_id, RelationGetNumberOfBlocks(relation)};
        blocks += size->blocks;
    }
    const int count =
        workers_worth_starting(scan->is_direct ? (blocks + 1) / DIRECT_READ_SPEEDUP : blocks);
    if (count == 0 || !load_files_create(load))
        return false;

    const int members = count + 1;
    const size_t job_size = offsetof(ReadJob, shares) + sizeof(Share) * members;
    ReadJob *job = palloc0(job_size);
    *job = (ReadJob){*load->selection,
                     scan->processes,
                     scan->is_direct,
                     scan->only_filters,
                     dsm_segment_handle(load->files),
                     load_reserve_parts(load, members),
                     list_length(tables),
                     blocks,
                     (int)Max(2 * members, Min(RANGES_EACH * members, blocks / MIN_RANGE_BLOCKS))};
    job->selection.keys = NULL;
    pg_atomic_init_u32(&job->next_range, 0);

    const char *text = print_scan(scan);
    Workers workers = workers_launch(
        "predrel_load_worker", count, spec,
        (Parcel[]){[PARCEL_JOB] = {job, job_size},
                   [PARCEL_TABLES] = {sizes, sizeof(TableSize) * list_length(tables)},
                   [PARCEL_SCAN] = {text, strlen(text) + 1}},
        PARCEL_COUNT);
    job = workers_parcel(workers.parallel->toc, PARCEL_JOB);
    if (workers.needs_leader)
        read_share(job, sizes, 0, dsm_segment_address(load->files), load->binding, scan, tables);
    workers_wait(&workers, &load->figures.workers);
    for (int member = 0; member < members; member++)
        take_share(load, &job->shares[member], member == 0);
    workers_end(&workers);
    return true;
}
