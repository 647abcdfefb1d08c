/* The settings that begin with "predrel.". */
#pragma once

#include "pg/common/compat.h"

extern bool setting_enable_plan_nodes;
extern bool setting_enable_range_joins;
extern double setting_test_clock;

void settings_define(void);
