#include "pg/common/settings.h"

#include "utils/guc.h"

bool setting_enable_plan_nodes = true;
bool setting_enable_range_joins = false;
double setting_test_clock = 0;

/* The prefix is not reserved, since the install script keeps a note in predrel.sent. */
void settings_define(void)
{
    DefineCustomBoolVariable(
        "predrel.enable_plan_nodes", "Enables the planner's use of predrel's plan nodes.", NULL,
        &setting_enable_plan_nodes, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomBoolVariable("predrel.enable_range_joins",
                             "Enables the planner's use of sweep joins for tstzrange and tsrange.",
                             NULL, &setting_enable_range_joins, false, PGC_USERSET, GUC_EXPLAIN,
                             NULL, NULL, NULL);
    DefineCustomRealVariable(
        "predrel.test_clock",
        "Stops the monitors' clock at this Unix time, for predrel's own tests.", NULL,
        &setting_test_clock, 0, 0, UINT32_MAX, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL,
        NULL, NULL);
}
