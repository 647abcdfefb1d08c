#include "pg/scan/load.h"

#include "storage/dsm.h"

#include "pg/scan/progress.h"

#define PROGRESS_ROWS 16384

typedef struct Receiver {
    DestReceiver methods;
    Load *load;
    Extractor *extractor;
    SlotSet readings;
    int unreported;
} Receiver;

Load *load_new(const Binding *binding, const Selection *selection, BufFile *file)
{
    int count = spec_process_count(binding->spec);
    Load *load = NEW(Load);
    load->binding = binding;
    load->selection = selection;
    load->rows = row_store_new(binding->format, count, binding->key, file);
    load->ids = id_store_new(binding->ids, count, binding->spec->flow || binding->text_signals);
    return load;
}

static bool receive_tuple(TupleTableSlot *slot, DestReceiver *self)
{
    Receiver *receiver = (Receiver *)self;
    Load *load = receiver->load;
    FOR_SLOTS (process, extractor_route(receiver->extractor, slot)) {
        Extracted extracted = {0};
        bool is_reading = receiver->readings >> process & 1;
        if (!extractor_extract(receiver->extractor, slot, (int)process, &extracted))
            (*(extracted.lacks_value ? &load->counts[process].cut
                                     : &load->counts[process].skipped))++;
        else if (cut_keeps(&load->selection->cuts[process], &extracted.row.span, is_reading)) {
            load_add(load, (int)process, is_reading, &extracted);
            if (is_reading &&
                unlikely(extractor_compared_nan(receiver->extractor, slot, (int)process)))
                load->counts[process].nans++;
        } else
            load->counts[process].cut++;
    }
    if (unlikely(++receiver->unreported == PROGRESS_ROWS)) {
        progress_add_rows(receiver->unreported);
        receiver->unreported = 0;
    }
    return true;
}

void load_scan(Load *load, const SourceScan *scan, PlannedStmt *plan)
{
    Receiver receiver = {receiver_for(receive_tuple), load,
                         extractor_new(load->binding, scan->processes, scan->expressions)};
    FOR_SLOTS (process, scan->processes)
        if (spec_process(load->binding->spec, (int)process)->shaping.readings)
            receiver.readings |= SLOT_BIT(process);
    source_scan_run(plan, &receiver.methods);
    progress_add_rows(receiver.unreported);
    FOR_SLOTS (process, scan->processes)
        load->near_names[process] = receiver.extractor->of[process].near_name.best;
    FreeExprContext(receiver.extractor->context, true);
}

void load_sources(Load *load)
{
    progress_set_phase(PHASE_READING);
    FOR_EACH (source, load->binding->sources) {
        if (!(source->processes & load->selection->processes))
            continue;
        const SourceScan *scan = source_scan_plan(load->binding, source, load->selection);
        load->missed_rows |= scan->condition && selection_is_partial(load->selection);
        if (!load_in_parallel(load, scan))
            load_scan(load, scan, scan->plan);
    }
}

bool selection_pays(const Selection *selection, const Binding *binding)
{
    FOR_EACH (source, binding->sources)
        if (source_scan_plan(binding, source, selection)->is_cheap)
            return true;
    return false;
}

RunReader *load_read(Load *load)
{
    RowStore *rows = load->rows;
    row_store_finish(rows);
    return run_reader_new(rows->runs.items, rows->runs.count, rows->format, rows->process_count,
                          load->binding->key);
}

void load_close(Load *load)
{
    row_store_close(load->rows);
    spool_close(load->ids->spool);
    FOR_EACH (segment, load->segments)
        dsm_detach(*segment);
}
