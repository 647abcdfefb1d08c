#include "test_log.h"

Pattern *pattern_from_text(const char *text)
{
    Pattern *pattern = pattern_new();
    pattern_parse(pattern, text);
    pattern_declare_processes(pattern);
    pattern_resolve(pattern);
    pattern_check(pattern);
    return pattern;
}

static void rewind_rows(RowReader *reader, int process)
{
    ((Log *)reader)->next[process] = 0;
}

static RowBlock read_rows(RowReader *reader, int process)
{
    Log *log = (Log *)reader;
    int first = log->next[process];
    int left = (log->words[process].count - first) / reader->format.width;
    int count = (int)min64(left, log->block_rows);
    log->next[process] += count * reader->format.width;
    return (RowBlock){count > 0 ? log->words[process].items + first : NULL, count, count == left};
}

Log *log_new(const Pattern *pattern, bool is_wide)
{
    Log *log = NEW(Log);
    *log = (Log){
        {row_format(is_wide, true, false), rewind_rows, read_rows}, pattern, .block_rows = 16};
    return log;
}

void log_add(Log *log, int process, Span span, uint32_t flags)
{
    const RowFormat *format = &log->reader.format;
    Row row = {span, log->words[process].count / format->width, .flags = flags};
    int64_t words[MAX_ROW_WIDTH] = {0};
    row_pack(format, log->pattern->processes.items[process].shaping.readings, &row, words);
    for (int i = 0; i < format->width; i++)
        PUSH(log->words[process]) = words[i];
}

static Span random_span(Moment start, bool is_instant, int most_doubt, uint64_t *seed)
{
    Span span;
    Moment latest = start + random_below(seed, most_doubt + 1);
    Moment end = latest + 1 + random_below(seed, 5);
    if (is_instant)
        span_make_instant(start, latest, &span);
    else if (random_below(seed, 20) == 0)
        span_make_period((Span){start, latest, start, MOMENT_FUTURE}, &span);
    else
        span_make_period((Span){start, latest, end, end + random_below(seed, most_doubt + 1)},
                         &span);
    return span;
}

void log_add_random_rows(Log *log, int most_rows, uint64_t *seed)
{
    for (int process = 0; process < log->pattern->processes.count; process++) {
        bool readings = log->pattern->processes.items[process].shaping.readings;
        Moment start = 0;
        for (int count = random_below(seed, most_rows + 1); count > 0; count--) {
            start += random_below(seed, 4);
            bool is_instant = readings || random_below(seed, 4) == 0;
            Span span = random_span(start, is_instant, log->reader.format.is_wide ? 2 : 0, seed);
            log_add(log, process, span, readings ? 1 + random_below(seed, 2) : 0);
        }
    }
}

typedef struct Collector {
    Findings findings;
    int slot_count;
} Collector;

static void collect(Collector *collector, const Solution *solution)
{
    Findings *findings = &collector->findings;
    Span span = solution_span(solution, collector->slot_count);
    CHECK(span_check(&span) == SPAN_VALID);
    for (int slot = 0; slot < collector->slot_count; slot++) {
        Id id = solution->slots[slot] ? solution->slots[slot]->id : NO_ID;
        findings->digest = findings->digest * 1000003 + (uint64_t)id + solution->verdict;
        if (findings->count == 0)
            findings->first[slot] = id;
    }
    findings->count++;
    host_check_interrupts();
}

Findings log_detect(Log *log, DetectionMode mode, bool maybe)
{
    static const IdOrder ids[MAX_SLOTS];
    Collector collector = {.slot_count = log->pattern->slot_count};
    DetectorOptions options = {mode, maybe, .first_end = MOMENT_PAST, .last_end = MOMENT_FUTURE,
                               .memory = 1 << 16};
    const PatternPlan *plan = plan_compile(log->pattern);
    Producer *producer =
        batch_producer_start(batch_producer_new(log->pattern, &log->reader, ids), plan->processes);
    Detector *detector = detector_new(plan, &options, producer->lanes);
    Driver driver = driver_start(producer, detector);
    if (log->stretch > 0)
        driver.stretch = log->stretch;
    for (const Solution *solution; (solution = driver_next(&driver));)
        collect(&collector, solution);
    collector.findings.stats = detector->stats;
    return collector.findings;
}
