/* What each kind of node does when it runs as a cell. */
#pragma once

#include "core/flow/cell.h"

typedef struct CellType {
    /* Begins a key. It is NULL for a cell that has no state of its own. */
    void (*start)(FlowCell *cell);
    /* Takes what the inputs have. It is NULL for a cell that the flow feeds from outside. */
    void (*run)(FlowCell *cell);
    /* Writes or reads what `start` has set up, for a monitor. */
    void (*code)(ShapeCodec *shapes, FlowCell *cell);
    bool reads_rows;
    bool judges_formula;
    bool looks_back; /* its distance is the time for which it remembers its input */
    bool delays;     /* so its readers need their other inputs from that much earlier on */
} CellType;

extern const CellType cell_types[FLOW_KIND_COUNT];

/* The longest time for which one of its functions looks back. */
Duration flow_plan_longest_window(const FlowPlan *plan);
/* Whether a window can do without the start of the log. */
bool flow_plan_has_bounded_past(const FlowPlan *plan);

static inline const CellType *cell_type(const FlowCell *cell)
{
    return &cell_types[cell->node->kind];
}
