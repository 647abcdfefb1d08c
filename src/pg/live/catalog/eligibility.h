/* What a monitor can watch. */
#pragma once

#include "pg/scan/binding.h"

#include "core/pattern/plan.h"

/* Raises an error unless a monitor could keep its promises for this spec. */
void monitor_check(const Binding *binding, const PatternPlan *plan, bool has_triggers);
/* For a monitor that is started or refreshed. One that runs already is not stopped for this. */
void monitor_check_new(const Binding *binding, bool has_triggers, bool can_repair);
/* The types of keys and ids, which stored state depends on. */
char *monitor_describe_types(const Binding *binding);
