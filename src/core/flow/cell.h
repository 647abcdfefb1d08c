/* A node of a flow at work on one key. */
#pragma once

#include "core/base/decimal.h"
#include "core/flow/flow_plan.h"
#include "core/flow/track.h"
#include "core/shape/producer.h"
#include "core/shape/shape_codec.h"

struct FlowCell;

/* Where a monitor keeps the middle of long queues. It is zeroed in a query. */
typedef struct PageStore {
    void *context;
    int64_t (*put)(void *context, const Bytes *page); /* This returns the page's number. */
    Codec (*get)(void *context, int64_t number);
    IdPrinter printer;
} PageStore;

/* How a flow learns of the other keys of its group. Both calls can return NULL. */
typedef struct GroupHost {
    void *context;
    /* Returns where the key's own values are to go, while the host gathers those of all keys. */
    struct Gathering *(*gathering)(void *context, const struct FlowCell *cell);
    /* Returns the aggregate, with all of its entries from this tick on. */
    const struct GroupSignal *(*signal)(void *context, const struct FlowCell *cell, Tick from);
} GroupHost;

/* What all the cells of a flow share. */
typedef struct FlowScope {
    const FlowPlan *plan;
    Evaluator *evaluator;
    bool log_ends; /* the rows present are all there is */
    Tick as_of;    /* if it doesn't */
    /* The log runs on to as_of, but split_by and provisional measures stop at the last row. */
    bool is_current;
    bool wants_measures;
    Tick cut;                /* rows that end before it were not read; or TICK_PAST */
    bool shows_only_certain; /* Then a line waits for its next sample, even at the end. */
    PageStore pages;
    const Scalar *attributes; /* These are the key's, by process. */
    GroupHost groups;
    bool is_settling; /* A monitor stores what this run does, so it takes only what is settled. */
} FlowScope;

typedef struct FlowCell {
    const FlowScope *scope;
    const FlowNode *node;
    Track track;
    struct FlowCell **inputs;
    TrackReader *readers; /* by input */
    Lane *lane;           /* of its process, or NULL */
    bool fills_lane;      /* for the steps: the lane is wanted */
    bool has_begun;
    void *own; /* the state of its kind */
} FlowCell;

/* What FLOW_ROWS and FLOW_PREDICATE hand to the steps. Their track says only whether anything is
 * known. */
typedef struct Base {
    Shaping shaping; /* without clock_error, which comes last */
    Shaper shaper;
    PieceList pieces;
    bool is_exact;      /* or it may be uncertain, since nothing looks at its bounds */
    bool needs_release; /* to be sure of it, it is not enough to know whether it holds */
    Tick sure_from;     /* pieces that start from here on are as they would be without the cut */
    Moment horizon;     /* no piece still to come starts before this */
} Base;

/* The extent of all its inputs together. Keyed ones alone say when the key began. */
Extent cell_inputs_extent(const FlowCell *cell);
/* Returns the tick of the next entry of any input that it reads. */
Tick cell_next_entry(const FlowCell *cell);

typedef struct InputNews {
    bool is_sampled; /* An input whose samples count has one. */
    bool has_jumped; /* An input whose value counts has changed, other than along a slope. */
} InputNews;

/* Takes the entries of all inputs at this tick. */
InputNews cell_take_tick(FlowCell *cell, Tick at);
const Process *cell_process(const FlowCell *cell);

void base_start(Base *base, const FlowCell *cell, IdOrder ids);
/* From here on, whether it holds does not depend on the cut. Only the first call counts. */
void base_be_sure(Base *base, Tick from);
/* No row or change still to come lies before `extent->frontier`. */
void base_advance(Base *base, const Extent *extent);

void base_code(ShapeCodec *shapes, Base *base);
void reader_code(ShapeCodec *shapes, const FlowCell *input, TrackReader *reader);

/* That of the entries in its track. */
static inline ScalarKind cell_kind(const FlowCell *cell)
{
    const FlowKind kind = cell->node->kind;
    return kind == FLOW_ROWS || kind == FLOW_PREDICATE || kind == FLOW_STEPS ? SCALAR_INTEGER
                                                                             : cell->node->values;
}

/* Errors there may come from the rows that are missing. */
static inline bool extent_is_tolerant(const Extent *extent, Tick at)
{
    return at < max64(extent->first, extent->sure_from);
}

static inline bool cell_stops_at_last_row(const FlowCell *cell)
{
    return cell->scope->log_ends || (cell->scope->is_current && cell->node->kind == FLOW_SPLITTER);
}

/* Until the log has ended, a time after the last row so far may yet lie after the last of all. */
static inline Extent cell_extent_within_log(const FlowCell *cell)
{
    Extent extent = cell_inputs_extent(cell);
    if (cell_stops_at_last_row(cell) && !extent.is_finished)
        extent.frontier = min64(extent.frontier, extent.last);
    return extent;
}

static inline bool cell_is_after_log(const FlowCell *cell, const Extent *extent, Tick at)
{
    return at > extent->last && cell_stops_at_last_row(cell);
}

/* Compares two of the cell's values as PostgreSQL orders them. Neither is NULL. */
static inline int cell_compare(const FlowCell *cell, int64_t a, int64_t b)
{
    Evaluator *evaluator = cell->scope->evaluator;
    if (cell->node->values == SCALAR_TEXT)
        return a == b ? 0 : evaluator->compare_texts(evaluator, cell->node->type, a, b);
    if (cell->node->values != SCALAR_NUMBER)
        return compare64(a, b);
    const double x = word_as_number(a);
    const double y = word_as_number(b);
    return isunordered(x, y) ? (isnan(x) != 0) - (isnan(y) != 0) : (x > y) - (x < y);
}

/* The difference of two of the cell's numbers. */
static inline double cell_subtract(const FlowCell *cell, double a, double b)
{
    double difference = a - b;
    if (cell->node->is_decimal)
        decimal_add(a, -b, &difference);
    return difference;
}

/* Makes a product or a quotient of the cell's numbers one of their kind. */
static inline Scalar cell_round(const FlowCell *cell, Scalar value)
{
    const double number = word_as_number(value.word);
    return cell->node->is_decimal && !value.is_null
               ? scalar_of_number(decimal_round(number, number))
               : value;
}

/* Without a cut, a cell is sure of all times. After one, it begins sure of none. */
static inline Tick cell_first_certainty(const FlowCell *cell)
{
    return cell->scope->cut == TICK_PAST ? TICK_PAST : TICK_FUTURE;
}
