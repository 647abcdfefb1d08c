#include "pg/live/catalog/miss_reasons.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#define MISS_ROW(constant, name, effects) [constant] = {name, effects},
static const struct {
    const char *name;
    int effects;
} REASONS[MISS_REASON_COUNT] = {MISS_REASONS(MISS_ROW)};

const char *miss_reason_name(MissReason reason)
{
    return REASONS[reason].name;
}

Datum miss_reasons_with(MissEffect effect)
{
    Datum names[MISS_REASON_COUNT];
    int count = 0;
    for (int reason = 0; reason < MISS_REASON_COUNT; reason++)
        if (REASONS[reason].effects & effect)
            names[count++] = CStringGetTextDatum(REASONS[reason].name);
    return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}
