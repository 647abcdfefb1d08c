/* The rows that a set-returning function gives, after InitMaterializedSRF. */
#pragma once

#include "pg/common/compat.h"

#include "funcapi.h"
#include "utils/builtins.h"

/* NULL for NULL. */
static inline NullableDatum nullable_text(const char *text)
{
    return (NullableDatum){text ? CStringGetTextDatum(text) : 0, !text};
}

static inline NullableDatum nullable_pointer(const void *pointer)
{
    return (NullableDatum){PointerGetDatum(pointer), !pointer};
}

/* The columns after the first `count` are NULL. */
static inline void result_put(FunctionCallInfo fcinfo, int count, const NullableDatum *columns)
{
    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    Datum values[8] = {0};
    bool nulls[lengthof(values)];
    for (int i = 0; i < (int)lengthof(values); i++) {
        values[i] = i < count ? columns[i].value : 0;
        nulls[i] = i >= count || columns[i].isnull;
    }
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

#define RESULT_PUT(fcinfo, ...)                                                                    \
    result_put(fcinfo, lengthof(((NullableDatum[]){__VA_ARGS__})), (NullableDatum[]){__VA_ARGS__})
#define NULL_COLUMN nullable_pointer(NULL)
