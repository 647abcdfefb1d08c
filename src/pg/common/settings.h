/* The settings that begin with "predrel.". */
#pragma once

#include "pg/common/compat.h"

extern bool setting_enable_plan_nodes;

void settings_define(void);
