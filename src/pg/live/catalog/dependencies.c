#include "pg/live/catalog/dependencies.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

static void add_type(List **types, Oid type)
{
    if (type < FirstNormalObjectId || list_member_oid(*types, type))
        return;
    check_stack_depth();
    *types = lappend_oid(*types, type);
    add_type(types, getBaseType(type));
    add_type(types, get_element_type(type));
    add_type(types, get_range_subtype(type));
    add_type(types, get_multirange_range(type));
    TupleDesc fields =
        OidIsValid(get_typ_typrelid(type)) ? lookup_rowtype_tupdesc_copy(type, -1) : NULL;
    for (int i = 0; fields && i < fields->natts; i++)
        add_type(types, TupleDescAttr(fields, i)->atttypid);
}

static bool add_function(Oid function, void *context)
{
    Dependencies *found = context;
    if (function >= FirstNormalObjectId)
        found->functions = list_append_unique_oid(found->functions, function);
    return false;
}

static bool add_node(Node *node, void *context)
{
    Dependencies *found = context;
    if (!node || IsA(node, Query))
        return false;
    if (!IsA(node, List) && !IsA(node, CaseWhen))
        add_type(&found->types, exprType(node));
    check_functions_in_node(node, add_function, found);
    return expression_tree_walker(node, add_node, found);
}

static void add_stored(List **types, Node *value)
{
    ListCell *cell;
    if (value)
        add_type(types, exprType(value));
    foreach (cell, value && IsA(value, RowExpr) ? ((RowExpr *)value)->args : NIL)
        add_stored(types, lfirst(cell));
}

Dependencies dependencies_of(const Binding *binding)
{
    Dependencies found = {NIL};
    FOR_SLOTS (process, binding_processes(binding) | binding->spec->attributes) {
        for (Role role = 0; role < ROLE_COUNT; role++)
            add_node(binding->expressions[process][role], &found);
        add_stored(&found.stored_types, binding->expressions[process][ROLE_KEY]);
        add_stored(&found.stored_types, binding->expressions[process][ROLE_ID]);
    }
    add_node((Node *)binding->spec->unsimplified, &found);
    return found;
}

bool source_uses_column(const Binding *binding, const Source *source, const char *name)
{
    Bitmapset *columns = NULL;
    AttrNumber column = get_attnum(source->relation, name);
    Relation relation = RelationIdGetRelation(source->relation);
    FOR_SLOTS (process, source->processes) {
        for (Role role = 0; role < ROLE_COUNT; role++) {
            pull_varattnos(binding->expressions[process][role], 1, &columns);
            pull_varattnos(EXPAND_VIRTUAL_COLUMNS(binding->expressions[process][role], relation), 1,
                           &columns);
        }
    }
    RelationClose(relation);
    return column > 0 && bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns);
}
