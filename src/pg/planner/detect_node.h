/*
 * The plan node that takes the place of a call of detect, match or the episodes in FROM, and hands
 * up rows as they are found. It is a CustomScan without a relation:
 *
 * - custom_exprs has the call, then the values of its clues;
 * - custom_scan_tlist has a Var for each of the function's columns that the query reads;
 * - custom_private has the items below, as Integers, then the kinds and details of the clues.
 */
#pragma once

#include "pg/exec/request.h"

#include "nodes/extensible.h"

enum {
    DETECT_FUNCTION /* its place in detect_functions */,
    DETECT_WANTS_ALL,
    DETECT_CLUE_KINDS,
    DETECT_CLUE_DETAILS
};

typedef struct DetectFunction {
    const char *symbol;
    Request (*request)(FunctionCallInfo fcinfo);
    bool takes_clues; /* a query of match is read whole in any case */
} DetectFunction;

#define DETECT_FUNCTION_COUNT 4

extern const DetectFunction detect_functions[DETECT_FUNCTION_COUNT];
extern const CustomScanMethods detect_node_methods;
