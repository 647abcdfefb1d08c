/* Chooses for each source how it is read. */
#include "pg/scan/intake.h"
#include "pg/scan/parallel_read.h"
#include "pg/scan/progress.h"

static void read_source(Load *load, const SourceScan *scan)
{
    QueryDesc *query = source_scan_start(scan);
    List *tables = source_scan_tables(query);
    ListCell *cell;
    if (!read_in_parallel(load, scan, tables)) {
        if (tables == NIL || !scan->is_direct)
            intake_plan(load, scan, query);
        else
            foreach (cell, tables)
                intake_table(load, scan, lfirst(cell), ALL_BLOCKS);
    }
    source_scan_end(query);
}

void load_sources(Load *load)
{
    progress_set_phase(PHASE_READING);
    FOR_EACH (source, load->binding->sources) {
        if (!(source->processes & load->selection->processes))
            continue;
        const SourceScan *scan = source_scan_plan(load->binding, source, load->selection);
        load->missed_rows |= scan->condition && selection_is_partial(load->selection);
        read_source(load, scan);
    }
}
