#pragma once

#include "pg/exec/request.h"

/* For a call with detect's arguments. */
Request request_from_detect(FunctionCallInfo fcinfo);
Request request_from_episodes(FunctionCallInfo fcinfo);
