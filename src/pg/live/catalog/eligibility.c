#include "pg/live/catalog/eligibility.h"

#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/catalog/formula.h"
#include "pg/live/catalog/dependencies.h"
#include "pg/live/catalog/monitor_row.h"
#include "pg/rows/key_identity.h"

#define POLL_HINT "Use predrel.maintain with poll and delay, which needs no triggers."
#define ATTRIBUTE_HINT                                                                             \
    "To look a value up in another table, make it an attribute, as with \"assets\"."

static void refuse(const Binding *binding, const char *reason, const char *hint)
{
    RAISE(FAULT_UNSUPPORTED,
          psprintf("cannot monitor spec \"%s\": %s", binding->spec->name, reason), .hint = hint);
}

/* Citus has this one on each table that it manages, whose rows are then written to its shards. */
static bool is_managed_by_citus(Oid table)
{
    Relation relation = RelationIdGetRelation(table);
    bool found = false;
    for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
        found |= strcmp(get_func_name(relation->trigdesc->triggers[i].tgfoid),
                        "citus_truncate_trigger") == 0;
    RelationClose(relation);
    return found;
}

/* Citus's columnar tables cannot have the AFTER ROW triggers that a monitor needs. */
static bool is_columnar(Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    const Oid method = row ? ((Form_pg_class)GETSTRUCT(row))->relam : InvalidOid;
    if (row)
        ReleaseSysCache(row);
    return OidIsValid(method) && method == get_table_am_oid("columnar", true);
}

static void check_table(const Binding *binding, Oid table)
{
    char kind = get_rel_relkind(table);
    const char *name = get_rel_name(table);
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        refuse(binding,
               psprintf("\"%s\" is a %s, whose rows change without a trigger", name,
                        kind == RELKIND_VIEW      ? "view"
                        : kind == RELKIND_MATVIEW ? "materialized view"
                                                  : "foreign table"),
               POLL_HINT);
    if (get_rel_persistence(table) == RELPERSISTENCE_TEMP)
        refuse(binding, psprintf("\"%s\" is temporary", name), "Use an ordinary table.");
    if (is_columnar(table))
        refuse(binding, psprintf("\"%s\" is columnar, and can have no row triggers", name),
               POLL_HINT);
    if (is_managed_by_citus(table))
        refuse(binding, psprintf("the rows of \"%s\" are written to shards of Citus", name),
               POLL_HINT);
}

/* A trigger sees every row, whatever the owner may select. */
static void check_source(const Binding *binding, const Source *source)
{
    ListCell *cell;
    check_table(binding, source->relation);
    if (check_enable_rls(source->relation, InvalidOid, true) == RLS_ENABLED)
        refuse(
            binding,
            psprintf("row security on \"%s\" applies to its owner", get_rel_name(source->relation)),
            "Let a role that may see every row own the spec.");
    foreach (cell, find_all_inheritors(source->relation, NoLock, NULL))
        if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE ||
            is_columnar(lfirst_oid(cell)))
            check_table(binding, lfirst_oid(cell));
}

static void check_expression(const Binding *binding, int process, Role role)
{
    Node *expression = binding->expressions[process][role];
    const char *flaw = checkExprHasSubLink(expression)          ? "has a subquery"
                       : contain_volatile_functions(expression) ? "calls a volatile function"
                                                                : NULL;
    ListCell *cell;
    foreach (cell, flaw ? NIL : pull_var_clause(expression, 0))
        if (lfirst_node(Var, cell)->varattno <= 0)
            flaw = "uses a system column or the whole row";
    if (flaw)
        refuse(binding,
               psprintf("%s of process \"%s\" %s", role_names[role],
                        spec_process(binding->spec, process)->name, flaw),
               "Its value must follow from the row's columns alone. " ATTRIBUTE_HINT
               " Or: " POLL_HINT);
}

/* Ids are stored as text. */
static bool can_be_read_back(Oid type, int32 typmod)
{
    if (type != RECORDOID || typmod < 0)
        return get_typtype(type) != TYPTYPE_PSEUDO;
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, typmod);
    for (int i = 0; i < fields->natts; i++)
        if (!can_be_read_back(TupleDescAttr(fields, i)->atttypid, -1))
            return false;
    return true;
}

void monitor_check(const Binding *binding, const PatternPlan *plan, bool has_triggers)
{
    binding_check_access(binding);
    FOR_EACH (source, binding->sources)
        if (has_triggers)
            check_source(binding, source);
    FOR_EACH (source, binding->attribute_sources) {
        if (has_triggers)
            check_source(binding, source);
        for (Role role = 0; role < ROLE_COUNT && has_triggers; role++)
            check_expression(binding, __builtin_ctzll(source->processes), role);
    }
    FOR_SLOTS (index, binding_processes(binding)) {
        const Process *process = spec_process(binding->spec, (int)index);
        for (Role role = 0; role < ROLE_COUNT && has_triggers; role++)
            check_expression(binding, (int)index, role);
        if (binding->ids[index] &&
            !can_be_read_back(binding->ids[index]->oid, binding->ids[index]->typmod))
            refuse(binding,
                   psprintf("the id of process \"%s\" has a ROW inside it, which cannot be read "
                            "back from text",
                            process->name),
                   "Make it one flat ROW, or cast the inner one to text or to a composite type.");
    }
    FOR_SLOTS (index, plan->processes) {
        const Process *process = spec_process(binding->spec, (int)index);
        if (plan->lookahead[index] == UNBOUNDED)
            refuse(binding,
                   psprintf("the %s \"%s\" never settles, since any later row could change it",
                            process->absent || process->optional ? "absence of" : "pick of",
                            process->name),
                   "Bound the clause, as in: gap <= '1 hour'.");
    }
    if (plan_has_keyless_branch(plan))
        refuse(binding, "one of its alternatives has only processes without a key",
               "Give that alternative a spec of its own.");
    if (binding->key && !key_has_identity(binding->key))
        refuse(binding,
               psprintf("equal keys of type %s can be written in different ways",
                        format_type_be(binding->key->oid)),
               "Make the key text, as in lower(name::text).");
}

static bool is_current_setting(Oid function, void *unused)
{
    return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
}

static bool reads_a_setting(Node *node, void *unused)
{
    return node && (check_functions_in_node(node, is_current_setting, NULL) ||
                    expression_tree_walker(node, reads_a_setting, NULL));
}

/* Nothing would tell the monitor when a table that such a function reads has changed. */
static void check_function(const Binding *binding, Oid function)
{
    if (func_volatile(function) != PROVOLATILE_IMMUTABLE &&
        !OidIsValid(getExtensionOfObject(ProcedureRelationId, function)))
        refuse(
            binding, psprintf("function %s is not immutable", format_procedure(function)),
            "If its result follows from its arguments alone, declare it IMMUTABLE. " ATTRIBUTE_HINT
            " Or: " POLL_HINT);
}

void monitor_check_new(const Binding *binding, bool has_triggers, bool can_repair)
{
    Oid sources[MAX_SLOTS] = {0};
    ListCell *cell;
    FOR_SLOTS (process, binding_processes(binding)) {
        sources[process] = binding->spec->origins[process].relation;
        for (Role role = 0; role < ROLE_COUNT && has_triggers; role++)
            if (reads_a_setting(binding->expressions[process][role], NULL))
                refuse(
                    binding,
                    psprintf(
                        "%s of process \"%s\" calls current_setting, which each writer can change",
                        role_names[role], spec_process(binding->spec, (int)process)->name),
                    "Write the value into the expression, or keep it in a column.");
    }
    FOR_EACH (formula, binding->spec->formulas)
        if (reads_a_setting((*formula)->tree, NULL))
            refuse(binding,
                   psprintf("%s calls current_setting, which each writer can change",
                            (*formula)->what),
                   "Write the value into the expression.");
    /* This loads their libraries, whose settings the monitor is about to pin. */
    foreach (cell, dependencies_of(binding).functions) {
        if (has_triggers)
            check_function(binding, lfirst_oid(cell));
        fmgr_info(lfirst_oid(cell), &(FmgrInfo){0});
    }
    if (!can_repair && spec_is_fleet(binding->spec))
        refuse(binding, "it has attributes or OVER, which need repairs", "Use predrel.maintain.");
    if (monitor_would_loop(binding->spec->name, sources))
        ereport(
            ERROR, errcode(ERRCODE_INVALID_RECURSION),
            errmsg("cannot monitor spec \"%s\": its own live table is among its sources, "
                   "or feeds one of them",
                   binding->spec->name),
            errhint("Let a second spec read the live table, and don't read that one's in turn."));
}

static void describe_type(StringInfo out, const ValueType *type)
{
    appendStringInfo(out, "%s;", type ? format_type_be_qualified(type->oid) : "");
    if (!type || type->oid != RECORDOID || type->typmod < 0)
        return;
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type->oid, type->typmod);
    for (int i = 0; i < fields->natts; i++)
        appendStringInfo(out, "(%s)", format_type_be_qualified(TupleDescAttr(fields, i)->atttypid));
}

char *monitor_describe_types(const Binding *binding)
{
    StringInfoData out;
    int level = NewGUCNestLevel();
    setting_override("quote_all_identifiers", "off");
    initStringInfo(&out);
    describe_type(&out, binding->key);
    FOR_SLOTS (process, binding_processes(binding))
        describe_type(&out, binding->spec->origins[process].expressions[ROLE_ID]
                                ? binding->ids[process]
                                : NULL);
    if (binding->text_signals)
        appendStringInfo(&out, "texts " UINT64_FORMAT, (uint64)binding->text_signals);
    AtEOXact_GUC(true, level);
    return out.data;
}
