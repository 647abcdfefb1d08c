#include "pg/scan/extractor.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"

#include "pg/types/datums.h"

static void plan_routing(Extractor *extractor, List *filters, int remembered)
{
    extractor->has_one_route = extractor->binding->spec->query && filters &&
                               !contain_mutable_functions((Node *)filters) &&
                               !contain_var_clause((Node *)filters);
    extractor->routes = memo_new((Node *)filters, remembered);
}

/* Processes with the same key share its memo. */
static Memo *memo_of_keys(const Extractor *extractor, Expressions *expressions, int process,
                          int remembered)
{
    FOR_SLOTS (other, extractor->processes & (SLOT_BIT(process) - 1))
        if (equal(expressions[other][ROLE_KEY], expressions[process][ROLE_KEY]))
            return extractor->of[other].keys;
    return extractor->of[process].probes[ROLE_KEY].kind == PROBE_GENERAL
               ? memo_new(expressions[process][ROLE_KEY], remembered)
               : NULL;
}

/* The timestamp under a cast that the binding has added, or NULL. */
static Node *local_time_of(const Node *time)
{
    const FuncExpr *cast = (const FuncExpr *)time;
    return time && IsA(time, FuncExpr) && cast->funcid == F_TIMESTAMPTZ_TIMESTAMP &&
                   cast->funcformat == COERCE_IMPLICIT_CAST
               ? linitial(cast->args)
               : NULL;
}

static void choose_stampers(Extractor *extractor, Expressions *expressions)
{
    List *stamps = NIL;
    FOR_SLOTS (process, extractor->processes) {
        Node *stamp = expressions[process][ROLE_STAMP];
        if (binding_stamps_every_row(extractor->binding, (int)process) &&
            !list_member(stamps, stamp)) {
            stamps = lappend(stamps, stamp);
            extractor->stampers |= SLOT_BIT(process);
        }
    }
}

Extractor *extractor_new(const Binding *binding, SlotSet processes, Expressions *expressions,
                         int remembered)
{
    Extractor *extractor = NEW(Extractor);
    List *filters = NIL;
    Bitmapset *columns = NULL;
    extractor->binding = binding;
    extractor->processes = processes;
    extractor->of = NEW_ARRAY(ProcessProbes, spec_process_count(binding->spec));
    extractor->context = CreateStandaloneExprContext();

    FOR_SLOTS (process, processes) {
        ProcessProbes *of = &extractor->of[process];
        Node **given = expressions[process];
        for (Role role = 0; role < ROLE_COUNT; role++) {
            Node *local =
                role == ROLE_STAMP || role == ROLE_FINISH ? local_time_of(given[role]) : NULL;
            of->probes[role] = fast_expr_compile(local ? local : given[role]);
            pull_varattnos(given[role], 1, &columns);
        }
        of->keys = memo_of_keys(extractor, expressions, (int)process, remembered);
        of->stamp_is_span = exprType(given[ROLE_STAMP]) != TIMESTAMPTZOID;
        of->finish_is_span = given[ROLE_FINISH] && exprType(given[ROLE_FINISH]) != TIMESTAMPTZOID;
        of->stamp_is_local = local_time_of(given[ROLE_STAMP]) != NULL;
        of->finish_is_local = local_time_of(given[ROLE_FINISH]) != NULL;
        of->near_name.wanted = spec_process(binding->spec, (int)process)->name;
        if (given[ROLE_FILTER])
            filters = lappend(filters, given[ROLE_FILTER]);
        else
            extractor->unfiltered |= SLOT_BIT(process);
    }
    extractor->column_count =
        Max(0, bms_prev_member(columns, -1) + FirstLowInvalidHeapAttributeNumber);
    extractor->steady_times = NEW(SteadyTimes);
    choose_stampers(extractor, expressions);
    plan_routing(extractor, filters, remembered);
    return extractor;
}

bool process_answers_to(const Process *process, const char *name)
{
    return strcmp(name, process->name) == 0 ||
           (process->any_case && strcmp(host_fold_case(name), host_fold_case(process->name)) == 0);
}

static SlotSet route_by_name(Extractor *extractor, const char *name)
{
    SlotSet processes = 0;
    FOR_SLOTS (index, extractor->processes) {
        const Process *process = spec_process(extractor->binding->spec, (int)index);
        Suggestion *near = &extractor->of[index].near_name;
        if (process_answers_to(process, name)) {
            processes |= SLOT_BIT(index);
            continue;
        }
        suggestion_offer(near, name);
        if (near->best == name)
            near->best = MemoryContextStrdup(GetMemoryChunkContext(extractor), name);
    }
    return processes;
}

static SlotSet run_filters(Extractor *extractor)
{
    ExprContext *context = extractor->context;
    SlotSet processes = extractor->unfiltered;
    FOR_SLOTS (process, extractor->processes & ~extractor->unfiltered) {
        bool is_null;
        Datum value = fast_expr_run(&extractor->of[process].probes[ROLE_FILTER],
                                    context->ecxt_scantuple, context, &is_null);
        if (extractor->binding->spec->query) {
            MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
            processes = is_null ? 0 : route_by_name(extractor, TextDatumGetCString(value));
            MemoryContextSwitchTo(caller);
            break;
        }
        if (!is_null && DatumGetBool(value))
            processes |= SLOT_BIT(process);
    }
    return processes;
}

SlotSet extractor_route_slowly(Extractor *extractor)
{
    const TupleTableSlot *slot = extractor->context->ecxt_scantuple;
    if (extractor->has_one_route)
        return extractor->processes = extractor->unfiltered = run_filters(extractor);
    Answer *route = extractor->routes ? memo_find(extractor->routes, slot) : NULL;
    if (!route)
        return run_filters(extractor);
    if (!route->is_known)
        *route = (Answer){run_filters(extractor), .is_known = true};
    return route->value;
}

Answer extractor_remembered_key(const Extractor *extractor, const ProcessProbes *of)
{
    const ValueType *type = extractor->binding->key;
    Answer *kept = memo_find(of->keys, extractor->context->ecxt_scantuple);
    Answer key = {.is_known = true};
    if (kept && kept->is_known)
        return *kept;
    key.value = fast_expr_run_slowly(&of->probes[ROLE_KEY], extractor->context, &key.is_null);
    if (!kept)
        return key;
    if (!key.is_null) {
        MemoryContext caller = MemoryContextSwitchTo(extractor->context->ecxt_per_tuple_memory);
        const Datum flat = value_flatten(type, key.value);
        MemoryContextSwitchTo(GetMemoryChunkContext(of->keys));
        key.value = datumCopy(flat, type->by_value, type->length);
        MemoryContextSwitchTo(caller);
    }
    return *kept = key;
}

void extractor_set_period(const Binding *binding, int process, Extracted *result,
                          const Span *finish)
{
    Span start = result->row.span;
    if (span_make_between(&start, finish, &result->row.span) == SPAN_VALID)
        return;
    const char *key = binding->keyed & SLOT_BIT(process)
                          ? psprintf(", key %s", value_print(binding->key, result->key))
                          : "";
    const char *id = result->has_id && !binding->ids[process]->is_hidden
                         ? psprintf(", id %s", value_print(binding->ids[process], result->id))
                         : "";
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("a row of process \"%s\" ends before it starts",
                   spec_process(binding->spec, process)->name),
            errdetail("It has stamp %s, finish %s%s%s.", span_print(&start),
                      finish ? span_print(finish) : "NULL", key, id),
            errhint("Correct the row, or leave it out with the process's filter."));
}
