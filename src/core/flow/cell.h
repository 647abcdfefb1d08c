/* A node of a flow at work on one key. */
#pragma once

#include "core/flow/exact_sum.h"
#include "core/flow/flow_plan.h"
#include "core/flow/track.h"
#include "core/shape/producer.h"
#include "core/shape/shape_codec.h"

/* What all the cells of a flow share. */
typedef struct FlowScope {
    const FlowPlan *plan;
    Evaluator *evaluator;
    bool log_ends; /* the rows present are all there is */
    Tick as_of;    /* if it doesn't */
    bool wants_measures;
    Tick cut; /* rows that end before it were not read; or TICK_PAST */
} FlowScope;

typedef struct FlowCell {
    const FlowScope *scope;
    const FlowNode *node;
    Track track;
    struct FlowCell **inputs;
    TrackReader *readers; /* by input */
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

/* Until the log has ended, a time after the last row so far may yet lie after the last of all. */
static inline Extent cell_extent_within_log(const FlowCell *cell)
{
    Extent extent = cell_inputs_extent(cell);
    if (cell->scope->log_ends && !extent.is_finished)
        extent.frontier = min64(extent.frontier, extent.last);
    return extent;
}

static inline bool cell_is_after_log(const FlowCell *cell, const Extent *extent, Tick at)
{
    return cell->scope->log_ends && at > extent->last;
}
