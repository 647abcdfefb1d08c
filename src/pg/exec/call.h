/* Requests from the arguments of the SQL functions of these names. */
#pragma once

#include "pg/exec/request.h"

Request request_from_detect(FunctionCallInfo fcinfo);
Request request_from_episodes(FunctionCallInfo fcinfo);
Request request_from_samples(FunctionCallInfo fcinfo);
Request request_from_match(FunctionCallInfo fcinfo);
Request request_from_match_episodes(FunctionCallInfo fcinfo);

/* The spec whose solutions are the intervals of one process. */
const Spec *spec_of_process(const Spec *whole, const char *name);
