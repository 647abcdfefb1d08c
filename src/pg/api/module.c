/* What happens when the library is loaded. That can be in the middle of planning a query. */
#include "pg/common/settings.h"
#include "pg/planner/join_path.h"
#include "pg/planner/timestamp_index.h"
#include "pg/planner/detect_path.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    settings_define();
    join_path_install();
    timestamp_index_install();
    detect_path_install();
}
