/* The `where` of a clause. */
#pragma once

#include "core/flow/flow_plan.h"
#include "core/shape/producer.h"

/* Its leaves are these for the left side, and then for the right. */
enum {
    FIELD_START,
    FIELD_FINISH,
    FIELD_ID,
    FIELD_PAYLOAD,
    FIELDS_OF_SIDE = FIELD_PAYLOAD + 1 + MAX_AGGREGATES
};

typedef struct ConditionSide {
    int process;
    bool uses_any;
    bool uses_start;
    bool uses_finish;
    bool uses_measures;
} ConditionSide;

typedef struct Condition {
    const Expression *expression;
    ConditionSide sides[2];
} Condition;

/* Maybe if it uses something that is not yet known, or is uncertain. `lanes` go by process. */
Verdict condition_judge(const Condition *condition, const Lane *lanes, const TimeInterval *a,
                        const TimeInterval *b);
