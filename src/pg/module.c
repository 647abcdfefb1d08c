#include "pg/compat.h"

PG_MODULE_MAGIC;
