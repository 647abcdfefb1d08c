#include "pg/common/compat.h"

PG_MODULE_MAGIC;
