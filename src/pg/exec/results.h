/* The rows of detect, match and the episodes, a few at a time or all at once. */
#pragma once

#include "pg/exec/detect_cursor.h"

#define MAX_RESULT_COLUMNS 8
/* This is the place of `slots` among the columns of an episode. */
#define EPISODE_SLOTS 3

typedef struct Results Results;

/*
 * Takes the columns of a row, which are valid during the call. It runs under the spec's settings.
 * Returns whether it wants another now.
 */
typedef bool (*ResultSink)(void *context, Datum *values, bool *nulls);

/* If the caller `wants_all`, workers may find all solutions before the first is returned. */
Results *results_new(const Request *request, bool wants_all);
/* In the memory context of results_new, and with one snapshot. False if there are no more. */
bool results_pull(Results *results, ResultSink sink, void *context);
Figures results_figures(const Results *results);
/* Gives the notices for what has been searched. */
void results_close(Results *results);
