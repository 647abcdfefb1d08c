#include "pg/scan/intake.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "utils/memutils.h"

#include "pg/scan/plain_rows.h"
#include "pg/scan/progress.h"

#define PROGRESS_ROWS 16384

typedef struct Intake {
    DestReceiver methods;
    Load *load;
    SlotSet processes;
    Extractor *extractor;
    SlotSet readings;
    int unreported;
} Intake;

static void note_odd_stamp(Load *load, int process, const Extracted *extracted)
{
    const Moment start = extracted->row.span.start_lo;
    if (start >= YEAR_10000 && start != MOMENT_FUTURE)
        odd_stamps_add(&load->stamps.odd[STAMP_IS_FAR], (OddStamps){1, process, start});
    if (extracted->oddity)
        odd_stamps_add(&load->stamps.odd[extracted->oddity],
                       (OddStamps){1, process, extracted->odd_time});
}

/* A row that no process takes still shows that the log is current. */
static void note_other_tuple(const Intake *intake, const TupleTableSlot *slot)
{
    FOR_SLOTS (process, intake->load->stamps.has_recent ? 0 : intake->extractor->stampers) {
        Extracted extracted = {0};
        if (extractor_stamp(intake->extractor, slot, (int)process, &extracted))
            intake->load->stamps.has_recent |=
                stamp_is_recent(extracted.row.span.start_lo, intake->load->selection->now);
    }
}

static pg_attribute_always_inline void take_tuple(const Intake *intake, const TupleTableSlot *slot,
                                                  SlotSet processes)
{
    Load *load = intake->load;
    FOR_SLOTS (process, processes) {
        Extracted extracted = {0};
        const bool is_reading = intake->readings >> process & 1;
        const bool is_whole = extractor_extract(intake->extractor, slot, (int)process, &extracted);
        const bool is_notable = extracted.row.span.end_hi >= load->notable_from;
        if (unlikely(is_notable))
            load_note_time(load, &extracted.row.span);
        if (!is_whole)
            (*(extracted.lacks_value ? &load->counts[process].cut
                                     : &load->counts[process].skipped))++;
        else if (cut_keeps(&load->selection->cuts[process], &extracted.row.span, is_reading)) {
            if (unlikely(is_notable || extracted.oddity))
                note_odd_stamp(load, (int)process, &extracted);
            load_add(load, (int)process, is_reading, &extracted);
        } else
            load->counts[process].cut++;
    }
}

static void report_rows(Intake *intake)
{
    progress_add_rows(intake->unreported);
    intake->load->figures.rows += intake->unreported;
    intake->unreported = 0;
}

static inline void count_rows(Intake *intake, int count)
{
    intake->unreported += count;
    if (unlikely(intake->unreported >= PROGRESS_ROWS))
        report_rows(intake);
}

static bool receive_tuple(TupleTableSlot *slot, DestReceiver *self)
{
    Intake *intake = (Intake *)self;
    const SlotSet processes = extractor_route(intake->extractor, slot);
    if (processes)
        take_tuple(intake, slot, processes);
    else
        note_other_tuple(intake, slot);
    count_rows(intake, 1);
    return true;
}

static Intake begin_intake(Load *load, const SourceScan *scan, Expressions *expressions)
{
    Intake intake = {receiver_for(receive_tuple), load, scan->processes,
                     extractor_new(load->binding, scan->processes, expressions,
                                   (int)((int64)work_mem * 1024 / 4 / MEMO_BYTES_PER_VALUE))};
    FOR_SLOTS (process, scan->processes)
        if (spec_process(load->binding->spec, (int)process)->shaping.readings)
            intake.readings |= SLOT_BIT(process);
    return intake;
}

static void end_intake(Intake *intake, const SourceScan *scan, ReadPath path)
{
    report_rows(intake);
    intake->load->figures.paths |= path;
    intake->load->stamps.is_partial |= path == READ_BY_EXECUTOR && scan->condition;
    FOR_SLOTS (process, intake->processes)
        load_offer_name(intake->load, (int)process, intake->extractor->of[process].near_name.best);
    FreeExprContext(intake->extractor->context, true);
}

static SlotSet route_tuple(const Intake *intake, const HeapReader *reader, int place)
{
    return extractor_route(intake->extractor, heap_reader_tuple(reader, place));
}

/* It stops at a row whose route is not known, or leads to several processes. */
static pg_attribute_always_inline const uint16 *
route_known_rows(const Memo routes, const bool by_value, const PageColumn *column,
                 const uint16 *next, const uint16 *end, PageRows *routed)
{
    for (; next < end && likely(!column->nulls[*next]); next++) {
        const Datum value = column->values[*next];
        const Answer route =
            routes.answers.items[by_value ? key_table_peek_by_value(&routes.values, value)
                                          : key_table_peek(&routes.values, value)];
        if (unlikely(!route.is_known || (route.value & (route.value - 1))))
            break;
        /* No branch depends on the process, since that can seldom be predicted. */
        PageRows *rows =
            &routed[__builtin_ctzll(route.value | SLOT_BIT(MAX_SLOTS - 1)) + !route.value];
        rows->places[rows->count++] = *next;
    }
    return next;
}

/* `routed` goes by process, and has one more place for the tuples that none takes. */
static void route_rows(const Intake *intake, const HeapReader *reader, PageRows *routed)
{
    const Memo *routes = intake->extractor->routes;
    const PageColumn *column = routes ? reader->columns[routes->column] : NULL;
    const uint16 *end = reader->rows.places + reader->rows.count;
    for (const uint16 *next = reader->rows.places; next < end; next++) {
        if (routes)
            next = routes->values.type->by_value
                       ? route_known_rows(*routes, true, column, next, end, routed)
                       : route_known_rows(*routes, false, column, next, end, routed);
        if (next == end)
            break;
        const SlotSet processes = route_tuple(intake, reader, *next);
        FOR_SLOTS (process, processes)
            routed[process].places[routed[process].count++] = *next;
        if (!processes)
            routed[MAX_SLOTS].places[routed[MAX_SLOTS].count++] = *next;
    }
}

static void take_rows(const Intake *intake, const HeapReader *reader, const PlainProcess *plain,
                      int process, const PageRows *rows)
{
    const uint16 *end = rows->places + rows->count;
    for (const uint16 *next = rows->places; next < end; next++) {
        if (plain && (next = plain_rows_add(plain, next, end)) == end)
            break;
        TupleTableSlot *slot = heap_reader_tuple(reader, *next);
        extractor_begin_tuple(intake->extractor, slot);
        take_tuple(intake, slot, SLOT_BIT(process));
    }
}

/* The same as note_other_tuple, which it calls only where a stamp needs more than a column. */
static void note_other_rows(const Intake *intake, const HeapReader *reader, const PageRows *rows)
{
    const Moment now = intake->load->selection->now;
    bool has_recent = false;
    FOR_SLOTS (process, intake->extractor->stampers) {
        const ProcessProbes *of = &intake->extractor->of[process];
        const FastExpr *stamp = &of->probes[ROLE_STAMP];
        const PageColumn *column = stamp->kind == PROBE_COLUMN && !of->stamp_is_span
                                       ? reader->columns[stamp->column]
                                       : NULL;
        /* A local time differs from its moment by less than a day. */
        const Moment earliest = now - RECENT_DURATION - USECS_PER_DAY;
        for (const uint16 *place = rows->places; place < rows->places + rows->count && !has_recent;
             place++) {
            if (column && (Moment)column->values[*place] < earliest)
                continue;
            TupleTableSlot *slot = heap_reader_tuple(reader, *place);
            extractor_begin_tuple(intake->extractor, slot);
            note_other_tuple(intake, slot);
            has_recent = intake->load->stamps.has_recent;
        }
    }
}

static void read_pages(Load *load, const SourceScan *scan, PlanState *table, TableScanDesc pages)
{
    HeapReader *reader = heap_reader_new(load->binding, scan, table);
    Intake intake = begin_intake(load, scan, reader->expressions);
    const Extractor *extractor = intake.extractor;
    PageRows *routed = palloc(sizeof(PageRows) * (MAX_SLOTS + 1));
    const PlainProcess *plain[MAX_SLOTS];
    FOR_SLOTS (process, scan->processes)
        plain[process] = plain_process_new(load, &extractor->of[process], (int)process, reader);

    while (heap_reader_next_page(reader, pages)) {
        const bool all_take_all = extractor->unfiltered == extractor->processes;
        routed[MAX_SLOTS].count = 0;
        FOR_SLOTS (process, scan->processes)
            routed[process].count = 0;
        if (!all_take_all)
            route_rows(&intake, reader, routed);
        FOR_SLOTS (process, extractor->processes)
            take_rows(&intake, reader, plain[process], (int)process,
                      all_take_all ? &reader->rows : &routed[process]);
        if (!load->stamps.has_recent)
            note_other_rows(&intake, reader, &routed[MAX_SLOTS]);
        load->stamps.is_partial |= scan->condition && reader->rows.count < reader->tuple_count;
        count_rows(&intake, reader->tuple_count);
    }
    heap_reader_close(reader);
    end_intake(&intake, scan, READ_DIRECTLY);
}

static void pull_tuples(Load *load, const SourceScan *scan, PlanState *table)
{
    Intake intake = begin_intake(load, scan, scan->expressions);
    MemoryContext caller = MemoryContextSwitchTo(table->state->es_query_cxt);
    for (;;) {
        TupleTableSlot *slot = ExecProcNode(table);
        if (TupIsNull(slot))
            break;
        receive_tuple(slot, &intake.methods);
    }
    MemoryContextSwitchTo(caller);
    end_intake(&intake, scan, READ_BY_EXECUTOR);
}

void intake_table(Load *load, const SourceScan *scan, PlanState *table, BlockRange blocks)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel table", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    TableScanDesc pages =
        heap_pages_begin(table_scan_of(table)->ss_currentRelation, table->state->es_snapshot);
    if (blocks.count != InvalidBlockNumber)
        heap_setscanlimits(pages, blocks.first, blocks.count);
    if (scan->is_direct)
        read_pages(load, scan, table, pages);
    else {
        table_scan_of(table)->ss_currentScanDesc = pages;
        pull_tuples(load, scan, table);
        table_scan_of(table)->ss_currentScanDesc = NULL;
    }
    table_endscan(pages);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

void intake_parts(Load *load, const SourceScan *scan, const AppendState *append)
{
    SourceScan direct = *scan;
    direct.is_direct = true;
    for (int i = 0; i < append->as_nplans; i++) {
        if (part_is_direct(append->appendplans[i])) {
            intake_table(load, &direct, append->appendplans[i], ALL_BLOCKS);
            continue;
        }
        MemoryContext memory =
            AllocSetContextCreate(CurrentMemoryContext, "predrel table", ALLOCSET_DEFAULT_SIZES);
        MemoryContext caller = MemoryContextSwitchTo(memory);
        pull_tuples(load, scan, append->appendplans[i]);
        MemoryContextSwitchTo(caller);
        MemoryContextDelete(memory);
    }
}

void intake_plan(Load *load, const SourceScan *scan, QueryDesc *query)
{
    Intake intake = begin_intake(load, scan, scan->expressions);
    query->dest = &intake.methods;
    EXECUTOR_RUN(query);
    query->dest = None_Receiver;
    end_intake(&intake, scan, READ_BY_EXECUTOR);
}
