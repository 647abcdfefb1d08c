/* Finds the commands that change a source's past without firing a row trigger. SQL cannot see their
 * parts. */
#include "pg/types/datums.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"

#include "pg/live/monitor.h"

/* The command's names are looked up as its author. Only then does the role change. */
static void note(const char *kind, Oid object)
{
    call_as_extension("SELECT predrel._note_alteration($1, $2)", 2, (Oid[]){TEXTOID, OIDOID},
                      (Datum[]){CStringGetTextDatum(kind), ObjectIdGetDatum(object)}, NULL);
}

static void note_table_command(const AlterTableStmt *statement, const AlterTableCmd *command)
{
    if (command->subtype == AT_AttachPartition)
        note("attached",
             RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true));
    else if (command->subtype == AT_AlterColumnType &&
             castNode(ColumnDef, command->def)->raw_default)
        note("converted", RangeVarGetRelid(statement->relation, NoLock, true));
}

static void note_statement(const Node *statement)
{
    ListCell *cell;
    if (IsA(statement, AlterEnumStmt) && ((const AlterEnumStmt *)statement)->oldVal)
        note("relabelled",
             LookupTypeNameOid(
                 NULL, makeTypeNameFromNameList(((const AlterEnumStmt *)statement)->typeName),
                 true));
    foreach (cell, IsA(statement, AlterTableStmt) ? ((const AlterTableStmt *)statement)->cmds : NIL)
        note_table_command((const AlterTableStmt *)statement, lfirst(cell));
}

SQL_FUNCTION(predrel_watch_alterations)
{
    if (CALLED_AS_EVENT_TRIGGER(fcinfo))
        note_statement(((EventTriggerData *)fcinfo->context)->parsetree);
    PG_RETURN_VOID();
}
