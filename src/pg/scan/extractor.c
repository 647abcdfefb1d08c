#include "pg/scan/extractor.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/types/datums.h"

static void plan_routing(Extractor *extractor, List *filters)
{
    Bitmapset *columns = NULL;
    int member;
    if (contain_mutable_functions((Node *)filters))
        return;
    pull_varattnos((Node *)filters, 1, &columns);
    extractor->has_one_route = extractor->binding->spec->query && filters && bms_is_empty(columns);
    if (!bms_get_singleton_member(columns, &member) ||
        member + FirstLowInvalidHeapAttributeNumber <= 0)
        return;
    const Var *column = linitial(pull_var_clause((Node *)filters, 0));
    extractor->route_column = column->varattno - 1;
    extractor->route_by_value = get_typbyval(column->vartype);
    if (extractor->route_by_value || get_typlen(column->vartype) == -1)
        extractor->routes = NEW_ARRAY(KnownRoute, ROUTE_COUNT);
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

Extractor *extractor_new(const Binding *binding, SlotSet processes, Expressions *expressions)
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
    plan_routing(extractor, filters);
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
    if (!extractor->routes || slot->tts_isnull[extractor->route_column])
        return run_filters(extractor);

    const Datum value = slot->tts_values[extractor->route_column];
    Bytespan bytes = {"", 0};
    Fingerprint print = {value, 0};
    if (!extractor->route_by_value) {
        if (varlena_is_toasted(DatumGetPointer(value)))
            return run_filters(extractor);
        bytes = varlena_bytes(DatumGetPointer(value));
        if (bytes.size > ROUTE_BYTES)
            return run_filters(extractor);
        print = fingerprint_of(bytes);
    }
    KnownRoute *pair[] = {&extractor->routes[route_home(print)],
                          &extractor->routes[route_home(print) ^ 1]};
    for (size_t i = 0; i < lengthof(pair); i++)
        if (route_is_for(pair[i], print, bytes.size) &&
            memcmp(pair[i]->bytes, bytes.data, bytes.size) == 0)
            return pair[i]->processes;
    KnownRoute *route = pair[pair[0]->is_set];
    const SlotSet processes = run_filters(extractor);
    const int sole = !processes                      ? MAX_SLOTS
                     : slot_set_size(processes) == 1 ? __builtin_ctzll(processes)
                                                     : -1;
    *route = (KnownRoute){print, processes, true, (uint8)bytes.size, (int8)sole};
    memcpy(route->bytes, bytes.data, bytes.size);
    return route->processes;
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
