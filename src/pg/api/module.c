/* What happens when the library is loaded. That can be in the middle of planning a query. */
#include "pg/common/settings.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/watch/bulk_delete.h"
#include "pg/planner/detect_path.h"
#include "pg/planner/join_path.h"
#include "pg/planner/timestamp_index.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

void _PG_init(void)
{
    settings_define();
    join_path_install();
    timestamp_index_install();
    detect_path_install();
    bulk_delete_install();
    /* pg_upgrade starts both servers, and counts on neither writing by itself. */
    if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
        worker_register_launcher();
    else
        worker_install_revival();
}
