/* The coordinator's side of a distributed spec. The connections are handled in SQL, by dblink. */
#pragma once

#include "pg/exec/detect_cursor.h"

typedef enum Layout { LAYOUT_LOCAL, LAYOUT_KEY, LAYOUT_SPLIT } Layout;

Layout spec_layout(const Spec *spec);
/* For the layout by key: answers a call of predrel.detect, for which the survey was made. */
void shards_detect(Survey *survey, FunctionCallInfo fcinfo);
/* In place of load_sources, for either layout. Only the upper cut of as_of is applied. */
Load *shards_load(const Binding *binding, const Selection *selection);
/*
 * If the spec is distributed, makes the same call of one of our functions on every shard, and sets
 * `total` to the sum of what they return.
 */
bool shards_forward(FunctionCallInfo fcinfo, const char *spec, int64 *total);
