#include "pg/live/catalog/watched.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static bool is_own_function(Oid function, void *unused)
{
    return function >= FirstNormalObjectId;
}

static bool is_personal_function(Oid function, void *unused)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!row)
        return true;
    const FormData_pg_proc *form = (Form_pg_proc)GETSTRUCT(row);
    const bool is_personal = function >= FirstGenbkiObjectId || form->prosecdef ||
                             form->prolang != INTERNALlanguageId ||
                             form->provolatile != PROVOLATILE_IMMUTABLE;
    ReleaseSysCache(row);
    return is_personal;
}

/* Other nodes and types can lead to the owner's code. Some immutable functions heed a setting. */
static bool is_personal(Node *node, void *unused)
{
    if (!node)
        return false;
    switch (nodeTag(node)) {
    case T_FuncExpr:
        if (((FuncExpr *)node)->funcformat != COERCE_EXPLICIT_CAST &&
            ((FuncExpr *)node)->funcformat != COERCE_IMPLICIT_CAST)
            return true;
        break;
    case T_Var:
    case T_Const:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_CoalesceExpr:
    case T_RelabelType:
        break;
    case T_CoerceViaIO:
        /* The extractor makes a float8 of a real column without printing it. */
        return exprType(node) != FLOAT8OID || !IsA(((CoerceViaIO *)node)->arg, Var) ||
               exprType((Node *)((CoerceViaIO *)node)->arg) != FLOAT4OID;
    case T_List:
        return expression_tree_walker(node, is_personal, NULL);
    default:
        return true;
    }
    return exprType(node) >= FirstGenbkiObjectId || get_typtype(exprType(node)) != TYPTYPE_BASE ||
           check_functions_in_node(node, is_personal_function, NULL) ||
           expression_tree_walker(node, is_personal, NULL);
}

static Node *use_kept_columns(Node *node, void *context)
{
    Watched *watched = context;
    if (!node)
        return NULL;
    if (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_own_function, NULL))
        watched->is_built_in = false;
    if (!IsA(node, Var))
        return expression_tree_mutator(node, use_kept_columns, watched);

    Var *column = (Var *)node;
    int position = 0;
    while (position < list_length(watched->columns) &&
           list_nth_node(Var, watched->columns, position)->varattno != column->varattno)
        position++;
    if (position == list_length(watched->columns))
        watched->columns = lappend(watched->columns, column);
    return (Node *)makeVar(1, (AttrNumber)(position + 1), column->vartype, column->vartypmod,
                           column->varcollid, 0);
}

static void watch_source(const Binding *binding, Watched *watched)
{
    Relation relation = RelationIdGetRelation(watched->source->relation);
    watched->is_built_in = watched->is_impersonal = true;
    watched->expressions = NEW_ARRAY(Expressions, spec_process_count(binding->spec));
    FOR_SLOTS (process, watched->source->processes) {
        for (Role role = 0; role < ROLE_COUNT; role++) {
            Node *expression = watched->expressions[process][role] = use_kept_columns(
                EXPAND_VIRTUAL_COLUMNS(binding->expressions[process][role], relation), watched);
            watched->is_impersonal &=
                !expression || IsA(expression, Var) || !is_personal(expression, NULL);
        }
    }
    watched->slot =
        MakeSingleTupleTableSlot(ExecTypeFromExprList(watched->columns), &TTSOpsVirtual);
    RelationClose(relation);
}

Watched *watch_sources(const Binding *binding)
{
    Watched *all = NEW_ARRAY(Watched, binding->sources.count);
    for (int i = 0; i < binding->sources.count; i++) {
        all[i].source = &binding->sources.items[i];
        watch_source(binding, &all[i]);
    }
    return all;
}

const char *acting_trigger(Relation table, const char *suffix)
{
    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &table->trigdesc->triggers[i];
        const char *name = trigger->tgname;
        if (trigger->tgisclone || strncmp(name, "predrel_", strlen("predrel_")) != 0)
            continue;
        name += strlen("predrel_");
        if (isdigit((unsigned char)*name) &&
            strcmp(name + strspn(name, "0123456789_"), suffix) == 0)
            return trigger->tgname;
    }
    return NULL;
}
