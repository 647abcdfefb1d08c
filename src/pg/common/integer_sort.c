#include "pg/common/integer_sort.h"

#include "catalog/pg_operator.h"

IntegerSort integer_sort_begin(int key_count, int column_count, const Oid *types)
{
    TupleDesc columns = CreateTemplateTupleDesc(column_count);
    for (int i = 0; i < column_count; i++)
        TupleDescInitEntry(columns, (AttrNumber)(i + 1), NULL, types[i], -1, 0);
    return (IntegerSort){tuplesort_begin_heap(columns, key_count, (AttrNumber[]){1, 2},
                                              (Oid[]){Int8LessOperator, Int8LessOperator},
                                              (Oid[]){InvalidOid, InvalidOid},
                                              (bool[]){false, false}, work_mem, NULL, 0),
                         MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
                         MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple)};
}

void integer_sort_put(IntegerSort *sort, const Datum *values)
{
    TupleTableSlot *input = ExecClearTuple(sort->input);
    for (int i = 0; i < input->tts_tupleDescriptor->natts; i++) {
        input->tts_values[i] = values[i];
        input->tts_isnull[i] = false;
    }
    tuplesort_puttupleslot(sort->state, ExecStoreVirtualTuple(input));
}

bool integer_sort_next(IntegerSort *sort)
{
    if (!sort->is_sorted)
        tuplesort_performsort(sort->state);
    sort->is_sorted = true;
    bool found = tuplesort_gettupleslot(sort->state, true, false, sort->row, NULL);
    if (found)
        slot_getallattrs(sort->row);
    return found;
}

void integer_sort_end(IntegerSort *sort)
{
    ExecDropSingleTupleTableSlot(sort->input);
    ExecDropSingleTupleTableSlot(sort->row);
    tuplesort_end(sort->state);
}
