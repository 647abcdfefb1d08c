#include "pg/scan/load.h"

#include "storage/dsm.h"

Load *load_new(const Binding *binding, const Selection *selection, TempFile *file)
{
    int count = spec_process_count(binding->spec);
    Load *load = NEW(Load);
    load->binding = binding;
    load->selection = selection;
    load->notable_from = selection ? selection->now - RECENT_DURATION : MOMENT_FUTURE;
    load->rows = row_store_new(binding->format, count, binding->key, file);
    load->ids = id_store_new(binding->ids, count, binding->spec->flow || binding->text_signals);
    return load;
}

void load_offer_name(Load *load, int process, const char *name)
{
    Suggestion suggestion = {.wanted = spec_process(load->binding->spec, process)->name};
    if (!name)
        return;
    if (load->near_names[process])
        suggestion_offer(&suggestion, load->near_names[process]);
    suggestion_offer(&suggestion, name);
    if (suggestion.best == name)
        load->near_names[process] = MemoryContextStrdup(GetMemoryChunkContext(load), name);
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
    id_store_close(load->ids);
    if (load->files)
        dsm_detach(load->files);
}
