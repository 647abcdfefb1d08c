/*
 * The plan node that takes the place of a call of detect, match or the episodes in FROM, and hands
 * up rows as they are found. It is a CustomScan without a relation:
 *
 * - custom_exprs has the call;
 * - custom_scan_tlist has a Var for each of the function's columns that the query reads;
 * - custom_private has the items below, as Integers.
 */
#pragma once

#include "pg/exec/request.h"

#include "nodes/extensible.h"

enum { DETECT_FUNCTION /* its place in detect_functions */, DETECT_WANTS_ALL };

typedef struct DetectFunction {
    const char *symbol;
    Request (*request)(FunctionCallInfo fcinfo);
} DetectFunction;

#define DETECT_FUNCTION_COUNT 4

extern const DetectFunction detect_functions[DETECT_FUNCTION_COUNT];
extern const CustomScanMethods detect_node_methods;
