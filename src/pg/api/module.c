/* What happens when the library is loaded. That can be in the middle of planning a query. */
#include "pg/common/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    settings_define();
}
