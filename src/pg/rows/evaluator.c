#include "pg/rows/evaluator.h"

#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "pg/catalog/signal_type.h"
#include "pg/common/guard.h"
#include "pg/types/calendar.h"
#include "pg/types/numbers.h"

typedef struct Evaluation {
    HostEvaluator *evaluator;
    const Formula *formula;
    const Scalar *leaves;
    Moment at;
    NullableDatum result;
} Evaluation;

static void name_place(void *context)
{
    const Evaluation *evaluation = context;
    const HostEvaluator *evaluator = evaluation->evaluator;
    suggest_number_function(NULL);
    errcontext(
        "%s%s, at %s", evaluation->formula->what,
        evaluator->key_type && evaluator->reader->at_key.count > 0
            ? psprintf(", for key %s", value_print(evaluator->key_type, evaluator->reader->key))
            : "",
        moment_print(evaluation->at));
}

static Datum leaf_datum(const Evaluation *evaluation, const Param *leaf, int64 word)
{
    const IdStore *ids = evaluation->evaluator->ids;
    int process = formula_id_process(evaluation->formula, leaf);
    return process >= 0                     ? id_decode(&ids->codecs[process], word)
           : leaf->paramtype == TEXTOID     ? id_decode(&ids->texts, word)
           : leaf->paramtype == NUMERICOID  ? numeric_of_decimal(word_as_number(word))
           : leaf->paramtype == INTERVALOID ? PointerGetDatum(interval_from_duration(word))
                                            : Int64GetDatum(word);
}

static void run(void *context)
{
    Evaluation *evaluation = context;
    ExprContext *executor = evaluation->evaluator->context;
    ErrorContextCallback callback = {error_context_stack, name_place, evaluation};
    ListCell *cell;
    ResetExprContext(executor);
    MemoryContext caller = MemoryContextSwitchTo(executor->ecxt_per_tuple_memory);
    foreach (cell, evaluation->formula->leaves) {
        const Param *leaf = lfirst(cell);
        const Scalar *value = &evaluation->leaves[leaf_place(leaf)];
        executor->ecxt_param_list_info->params[leaf_place(leaf)] =
            (ParamExternData){value->is_null ? 0 : leaf_datum(evaluation, leaf, value->word),
                              value->is_null, 0, leaf->paramtype};
    }
    error_context_stack = &callback;
    evaluation->result.value =
        ExecEvalExpr(evaluation->evaluator->states[evaluation->formula->index], executor,
                     &evaluation->result.isnull);
    error_context_stack = callback.previous;
    MemoryContextSwitchTo(caller);
}

static void compile_formulas(HostEvaluator *evaluator)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(evaluator));
    ExprState **states = NEW_ARRAY(ExprState *, evaluator->spec->formulas.count);
    int places = 0;
    ListCell *cell;
    FOR_EACH (formula, evaluator->spec->formulas) {
        states[(*formula)->index] = ExecInitExpr((Expr *)(*formula)->tree, NULL);
        foreach (cell, (*formula)->leaves)
            places = Max(places, leaf_place(lfirst(cell)) + 1);
    }
    evaluator->context = CreateStandaloneExprContext();
    evaluator->context->ecxt_param_list_info = makeParamList(places);
    evaluator->states = states;
    MemoryContextSwitchTo(caller);
}

static NullableDatum run_or_fail(Evaluation *evaluation, bool is_tolerant)
{
    HostEvaluator *evaluator = evaluation->evaluator;
    ErrorData *error = NULL;
    evaluator->is_void |= is_tolerant && evaluator->lacks_subtransactions;
    if (evaluator->is_void)
        return (NullableDatum){.isnull = true};
    if (unlikely(!evaluator->states)) {
        if (evaluator->before_first_use)
            evaluator->before_first_use(evaluator->hook_context);
        compile_formulas(evaluator);
    }
    if (is_tolerant || evaluator->on_error)
        error = attempt(run, evaluation);
    else
        run(evaluation);
    if (!error)
        return evaluation->result;
    evaluator->core.failures++;
    if (evaluator->on_error && !is_tolerant && !evaluator->core.is_hushed)
        evaluator->on_error(evaluator->hook_context, evaluation->formula, evaluation->at, error);
    FreeErrorData(error);
    return (NullableDatum){.isnull = true};
}

NullableDatum evaluator_run(HostEvaluator *evaluator, const Formula *formula, const Scalar *leaves,
                            Moment at)
{
    return run_or_fail(&(Evaluation){evaluator, formula, leaves, at}, false);
}

static Scalar evaluate(Evaluator *core, const Expression *expression, const Scalar *leaves,
                       Moment at, bool is_tolerant)
{
    HostEvaluator *evaluator = (HostEvaluator *)core;
    NullableDatum result =
        run_or_fail(&(Evaluation){evaluator, (const Formula *)expression, leaves, at}, is_tolerant);
    if (result.isnull)
        return SCALAR_NULL;
    Datum value = result.value;
    return scalar_of_integer(expression->kind == SCALAR_TEXT    ? text_encode(evaluator->ids, value)
                             : expression->kind == SCALAR_TRUTH ? DatumGetBool(value)
                                                                : DatumGetInt64(value));
}

Datum evaluator_value(const HostEvaluator *evaluator, SignalType type, int64 word)
{
    if (signal_carrier(type.oid) == FLOAT8OID)
        return type.oid == NUMERICOID ? numeric_of_decimal(word_as_number(word))
                                      : Int64GetDatum(word);
    const Datum carried = id_decode(&evaluator->ids->texts, word);
    return type.oid == TEXTOID
               ? carried
               : value_parse(&(ValueType){type.oid, -1}, TextDatumGetCString(carried));
}

/* A type that has no order goes by its text. */
static int compare_texts(Evaluator *core, const SignalType *type, Id a, Id b)
{
    const HostEvaluator *evaluator = (HostEvaluator *)core;
    TypeCacheEntry *order = type ? lookup_type_cache(type->oid, TYPECACHE_CMP_PROC_FINFO) : NULL;
    if (!order || !OidIsValid(order->cmp_proc))
        return id_compare(&evaluator->ids->text_order, a, b);
    MemoryContext scratch = evaluator->ids->texts.scratch;
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    const int result = DatumGetInt32(FunctionCall2Coll(&order->cmp_proc_finfo, type->collation,
                                                       evaluator_value(evaluator, *type, a),
                                                       evaluator_value(evaluator, *type, b)));
    MemoryContextSwitchTo(caller);
    MemoryContextReset(scratch);
    return result;
}

HostEvaluator *evaluator_new(const Spec *spec, IdStore *ids)
{
    HostEvaluator *evaluator = NEW(HostEvaluator);
    *evaluator = (HostEvaluator){{evaluate, calendar_find_period, compare_texts}, spec, ids};
    return evaluator;
}

void evaluator_check_rights(const Spec *spec)
{
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel rights", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    compile_formulas(evaluator_new(spec, &(IdStore){0}));
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}
