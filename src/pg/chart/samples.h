/* predrel.samples: the samples of one signal or formula. */
#pragma once

#include "pg/exec/request.h"

/* The request has the spec, the keys, the window and as_of. The rows go to the call's result. */
void samples_list(Request request, const char *process, FunctionCallInfo fcinfo);
