/* Reads the selected rows of a spec's sources into a row store. */
#pragma once

#include "pg/rows/id_store.h"
#include "pg/rows/row_store.h"
#include "pg/rows/run_reader.h"
#include "pg/scan/extractor.h"
#include "pg/scan/figures.h"
#include "pg/scan/scan.h"
#include "pg/scan/sieve.h"

typedef struct RowCounts {
    int64 kept;
    int64 skipped; /* for a NULL */
    int64 cut;     /* read, but not selected, or without a value */
} RowCounts;

static inline void row_counts_add(RowCounts *total, const RowCounts *part)
{
    total->kept += part->kept;
    total->skipped += part->skipped;
    total->cut += part->cut;
}

/* In this order, so that the greatest of the shards' findings is that of all. */
typedef enum LogAge { LOG_OVER, LOG_UNTESTED, LOG_CURRENT } LogAge;

/* What a run saw, beside its solutions. */
typedef struct Tally {
    RowCounts counts[MAX_SLOTS];
    SlotSet conflicts; /* the processes with readings that disagree at one time */
    StampSummary stamps;
    LogAge age;
    bool has_ended_key; /* it has run a key to the end of a log that is over */
    bool saw_all_rows;
    bool left_undecided;
    bool gave_up;
} Tally;

/* See load_parts.h. */
typedef struct LoadPart {
    int number;
    int run_count;
    int64 runs_offset; /* the file of rows ends with the list of its runs */
    int64 ids_size;
} LoadPart;

typedef struct Load {
    const Binding *binding;
    const Selection *selection;
    Sieve *sieve; /* NULL unless the rows are taken in pieces */
    RowStore *rows;
    IdStore *ids;
    RowCounts counts[MAX_SLOTS];
    StampSummary stamps;
    Moment notable_from;               /* An earlier time adds nothing to the stamps. */
    bool missed_rows;                  /* a scan left out rows because of their time or key */
    const char *near_names[MAX_SLOTS]; /* for predrel.match: a name close to the process's */
    Figures figures;

    struct dsm_segment *files; /* it keeps those of the parts; NULL without any */
    VECTOR(LoadPart) parts;
    int last_part;
} Load;

/* `file` is for the rows, or NULL. */
Load *load_new(const Binding *binding, const Selection *selection, TempFile *file);

/* What to do if rows have moved out of the active snapshot's sight: see moved_rows.h. */
typedef enum IfRowsMoved {
    ACT_AS_A_SELECT, /* which takes a new snapshot only under READ COMMITTED */
    TAKE_NEW_SNAPSHOT,
    FAIL_TO_SERIALIZE
} IfRowsMoved;

/* load_sources.c: reads every source, with workers where they pay. */
void load_sources(Load *load, IfRowsMoved if_rows_moved);
/* Whether the planner has a quick way to the selected rows of some source. */
bool selection_pays(const Selection *selection, const Binding *binding);
/* Keeps a copy of `name`, which may be NULL, if it is the closest yet to the process's. */
void load_offer_name(Load *load, int process, const char *name);
/* After the last row. It can be called again, to start over. */
RunReader *load_read(Load *load);
void load_close(Load *load);

/* For a row of the source that ends from `notable_from` on, whether or not it is taken. */
static inline void load_note_time(Load *load, const Span *span)
{
    const Moment now = load->selection->now;
    load->stamps.has_recent |= stamp_is_recent(span->start_lo, now);
    load->stamps.has_future |=
        span->start_hi > now || (span->end_hi > now && !span_is_ongoing(span));
    if (load->stamps.has_recent)
        load->notable_from = load->stamps.has_future ? YEAR_10000 : moment_next(now);
}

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
