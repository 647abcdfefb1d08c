/* Finds the commands that change what a monitor has read, without firing a row trigger. */
#include "pg/live/catalog/missed.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/common/extension.h"
#include "pg/live/catalog/dependencies.h"
#include "pg/live/catalog/monitor.h"
#include "pg/live/watch/dropped_tables.h"
#include "pg/live/watch/live_schema.h"
#include "pg/types/datums.h"

typedef struct Alteration {
    const char *detail;
    List *tables;       /* sources whose rows it changes; */
    const char *column; /* or with this, only that column of theirs */
    Oid type;
    bool only_if_stored; /* the type matters only in a key or an id */
    const char *function;
} Alteration;

/* Without compiling it, which locks its sources. */
static bool may_concern(const Alteration *alteration, const MonitorRow *listed)
{
    ListCell *cell;
    foreach (cell, listed->has_triggers ? alteration->tables : NIL)
        if (monitor_reads(listed, lfirst_oid(cell)))
            return true;
    if (alteration->function)
        return strstr(host_fold_case(JsonbToCString(NULL, &listed->definition->root, 0)),
                      host_fold_case(alteration->function));
    if (!OidIsValid(alteration->type))
        return false;
    /* Tables are altered often, and seldom serve as types. */
    Oid relation = get_typ_typrelid(alteration->type);
    return !OidIsValid(relation) || get_rel_relkind(relation) == RELKIND_COMPOSITE_TYPE ||
           strstr(listed->stored_types, get_rel_name(relation));
}

static bool was_just_replaced(Oid function, const char *name)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    bool is_new = row && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
    if (row)
        ReleaseSysCache(row);
    return is_new && strcmp(get_func_name(function), name) == 0;
}

static bool changes_values(const Alteration *alteration, const Binding *binding)
{
    Dependencies dependencies = dependencies_of(binding);
    ListCell *cell;
    FOR_EACH (source, binding->sources)
        if (list_member_oid(alteration->tables, source->relation) &&
            source_uses_column(binding, source, alteration->column))
            return true;
    FOR_EACH (source, binding->attribute_sources)
        if (list_member_oid(alteration->tables, source->relation) &&
            source_uses_column(binding, source, alteration->column))
            return true;
    foreach (cell, alteration->function ? dependencies.functions : NIL)
        if (was_just_replaced(lfirst_oid(cell), alteration->function))
            return true;
    return list_member_oid(alteration->only_if_stored ? dependencies.stored_types
                                                      : dependencies.types,
                           alteration->type);
}

static void note(const Alteration *alteration)
{
    ListCell *cell;
    foreach (cell, monitor_list()) {
        const MonitorRow *listed = lfirst(cell);
        const Monitor *monitor =
            may_concern(alteration, listed) ? monitor_find(listed->name) : NULL;
        bool adds_rows = alteration->tables && !alteration->column;
        if (monitor &&
            (adds_rows || (!monitor->fault && changes_values(alteration, monitor->binding))))
            missed_note(listed, &(Miss){MISS_ALTERED, alteration->detail});
        else if (monitor && monitor->fault && !missed_any(listed))
            missed_note(listed, &(Miss){MISS_BROKEN, monitor->fault});
    }
}

/* With its partitions, and the tables that it is a partition of. */
static List *family_of(Oid table)
{
    return list_concat(find_all_inheritors(table, NoLock, NULL),
                       get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL);
}

/* A foreign table's rows can't be seen from here, so it counts as having some. */
static bool may_have_rows(Oid table)
{
    bool has_rows = false;
    ListCell *cell;
    foreach (cell, find_all_inheritors(table, AccessShareLock, NULL)) {
        Relation part = relation_open(lfirst_oid(cell), NoLock);
        has_rows |=
            part->rd_rel->relkind == RELKIND_FOREIGN_TABLE ||
            (RELKIND_HAS_STORAGE(part->rd_rel->relkind) && RelationGetNumberOfBlocks(part) > 0);
        relation_close(part, NoLock);
    }
    return has_rows;
}

static void note_partition(const RangeVar *name)
{
    Oid partition = RangeVarGetRelid(name, NoLock, true);
    if (OidIsValid(partition) && may_have_rows(partition))
        note(&(Alteration){psprintf("Partition %s was attached with rows in it.", name->relname),
                           get_partition_ancestors(partition)});
}

static void note_column(const RangeVar *name, const char *column, bool is_added)
{
    Oid table = RangeVarGetRelid(name, NoLock, true);
    if (OidIsValid(table) && get_rel_persistence(table) != RELPERSISTENCE_TEMP)
        note(&(Alteration){psprintf("Column %s of %s was %s.", column, name->relname,
                                    is_added ? "added" : "changed"),
                           is_added ? NIL : family_of(table), column, get_rel_type_id(table),
                           is_added});
}

static void note_table_command(const RangeVar *table, const AlterTableCmd *command)
{
    if (command->subtype == AT_AttachPartition)
        note_partition(castNode(PartitionCmd, command->def)->name);
    else if (command->subtype == AT_AddColumn)
        note_column(table, castNode(ColumnDef, command->def)->colname, true);
    else if (command->subtype == AT_AlterColumnType || command->subtype == AT_DropColumn ||
             IS_SET_EXPRESSION(command->subtype))
        note_column(table, command->name, false);
}

static void note_relabelling(const AlterEnumStmt *statement)
{
    Oid type = LookupTypeNameOid(NULL, makeTypeNameFromNameList(statement->typeName), true);
    if (!isTempNamespace(
            GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(type))))
        note(&(Alteration){psprintf("A label of %s was renamed.", format_type_be(type)),
                           .type = type});
}

static void note_function(const char *name)
{
    note(&(Alteration){psprintf("Function %s was replaced or changed.", name), .function = name});
}

/* SQL cannot see the parts of a command. Its names are looked up as its author. */
static void note_statement(const Node *statement)
{
    const RenameStmt *rename = (const RenameStmt *)statement;
    const AlterObjectSchemaStmt *move = (const AlterObjectSchemaStmt *)statement;
    const CreateStmt *create = (const CreateStmt *)statement;
    ListCell *cell;
    if (IsA(statement, AlterTableStmt)) {
        foreach (cell, ((const AlterTableStmt *)statement)->cmds)
            note_table_command(((const AlterTableStmt *)statement)->relation, lfirst(cell));
    } else if (IsA(statement, AlterEnumStmt) && ((const AlterEnumStmt *)statement)->oldVal)
        note_relabelling((const AlterEnumStmt *)statement);
    else if (IsA(statement, RenameStmt) &&
             (rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE))
        note_column(rename->relation, rename->subname, false);
    else if (IsA(statement, CreateForeignTableStmt) && create->partbound)
        note_partition(create->relation);
    else if (IsA(statement, CreateFunctionStmt))
        note_function(strVal(llast(((const CreateFunctionStmt *)statement)->funcname)));
    else if (IsA(statement, AlterFunctionStmt))
        note_function(strVal(llast(((const AlterFunctionStmt *)statement)->func->objname)));
    else if (IsA(statement, RenameStmt) && rename->object && IsA(rename->object, ObjectWithArgs))
        note_function(rename->newname);
    else if (IsA(statement, AlterObjectSchemaStmt) && move->object &&
             IsA(move->object, ObjectWithArgs))
        note_function(strVal(llast(((ObjectWithArgs *)move->object)->objname)));
}

SQL_FUNCTION(predrel_watch_alterations)
{
    /* An extension's script, ours too, can leave things half made between two commands. */
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo) || creating_extension)
        PG_RETURN_VOID();
    const EventTriggerData *event = (EventTriggerData *)fcinfo->context;
    if (strcmp(event->event, "ddl_command_start") == 0) {
        note_dropped_partitions(event->parsetree);
        if (extension_is_current())
            live_schema_begin_command(event->parsetree);
        PG_RETURN_VOID();
    }
    if (extension_is_current())
        live_schema_end_command(event->parsetree);
    note_statement(event->parsetree);
    guard_new_partitions(event->parsetree);
    PG_RETURN_VOID();
}
