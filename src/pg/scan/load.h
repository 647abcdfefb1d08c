/* Reads the selected rows of a spec's sources into a row store. */
#pragma once

#include "pg/scan/extractor.h"
#include "pg/scan/scan.h"
#include "pg/scan/sieve.h"
#include "pg/rows/id_store.h"
#include "pg/rows/row_store.h"
#include "pg/rows/run_reader.h"

typedef struct RowCounts {
    int64 kept;
    int64 skipped; /* for a NULL */
    int64 cut;     /* read, but not selected, or without a value */
    int64 nans;    /* readings that compared a NaN */
} RowCounts;

static inline void row_counts_add(RowCounts *total, const RowCounts *part)
{
    total->kept += part->kept;
    total->skipped += part->skipped;
    total->cut += part->cut;
    total->nans += part->nans;
}

/* What a run saw, beside its solutions. */
typedef struct Tally {
    RowCounts counts[MAX_SLOTS];
    SlotSet conflicts; /* the processes with readings that disagree at one time */
    bool saw_all_rows;
    bool left_undecided;
    bool gave_up;
} Tally;

typedef struct Load {
    const Binding *binding;
    const Selection *selection;
    Sieve *sieve; /* NULL unless the rows are taken in pieces */
    RowStore *rows;
    IdStore *ids;
    VECTOR(struct dsm_segment *) segments; /* they keep the files of parallel workers */
    RowCounts counts[MAX_SLOTS];
    bool missed_rows;                  /* a scan left out rows because of their time or key */
    const char *near_names[MAX_SLOTS]; /* for predrel.match: a name close to the process's */
} Load;

/* `file` is for the rows, or NULL. */
Load *load_new(const Binding *binding, const Selection *selection, BufFile *file);
/* Runs one of the scan's plans. */
void load_scan(Load *load, const SourceScan *scan, PlannedStmt *plan);
/* Reads every source, with workers where they pay. */
void load_sources(Load *load);
/* Whether the planner has a quick way to the selected rows of some source. */
bool selection_pays(const Selection *selection, const Binding *binding);
/* After the last row. It can be called again, to start over. */
RunReader *load_read(Load *load);
void load_close(Load *load);

static pg_attribute_always_inline void load_add(Load *load, int process, bool is_reading,
                                                Extracted *extracted)
{
    Datum key = extracted->key;
    if (unlikely(load->sieve) && !sieve_keeps(load->sieve, extracted->row.span.start_lo))
        return;
    extracted->row.id =
        extracted->has_id ? id_encode(&load->ids->codecs[process], extracted->id) : NO_ID;
    if (unlikely(load->binding->text_signals & SLOT_BIT(process)))
        extracted->row.value = text_encode(load->ids, (Datum)extracted->row.value);
    row_pack(
        &load->rows->format, is_reading, &extracted->row,
        row_store_add(load->rows, process, load->binding->keyed & SLOT_BIT(process) ? &key : NULL));
    load->counts[process].kept++;
}

/* parallel.c: false if the scan is better done alone. */
bool load_in_parallel(Load *load, const SourceScan *scan);
