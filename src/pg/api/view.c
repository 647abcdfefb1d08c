/* predrel.create_view. */
#include "pg/exec/validate.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "pg/catalog/trust.h"
#include "pg/common/extension.h"
#include "pg/live/catalog/live_table.h"
#include "pg/rows/slots_json.h"
#include "pg/types/arguments.h"

/* A name as SQL would read it, with or without a schema. Other text is the name as it stands. */
static RangeVar *view_named(char *text)
{
    List *parts;
    if (!SplitIdentifierString(pstrdup(text), '.', &parts) || list_length(parts) > 2) {
        truncate_identifier(text, (int)strlen(text), true);
        parts = list_make1(text);
    }
    if (parts == NIL || *(char *)linitial(parts) == '\0' || *(char *)llast(parts) == '\0')
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid view name \"%s\"", text),
                errhint("Give a name, with or without a schema."));
    return makeRangeVar(list_length(parts) == 2 ? linitial(parts) : NULL, llast(parts), -1);
}

/* Adds underscores to a name that is taken. */
static const char *column_name(List **taken, const char *stem, const char *suffix)
{
    for (;; suffix = psprintf("%s_", suffix)) {
        int length =
            pg_mbcliplen(stem, (int)strlen(stem), Max(0, NAMEDATALEN - 1 - (int)strlen(suffix)));
        String *name = makeString(psprintf("%.*s%s", length, stem, suffix));
        if (!list_member(*taken, name)) {
            *taken = lappend(*taken, name);
            return quote_identifier(strVal(name));
        }
    }
}

/* A ROW stays text, since a view's column cannot have an anonymous type. */
static const char *cast_to(const ValueType *type)
{
    return type && type->oid != RECORDOID && trust_allows_cast_from_text(type->oid)
               ? psprintf("::%s",
                          format_type_extended(
                              type->oid, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY))
               : "";
}

/* An edit of the pattern can reorder the slots, so a view finds each by its process when it runs.
 */
static char *slot_arguments(const Spec *spec, int slot)
{
    const int *process_of = spec->pattern->process_of;
    int mention = 0;
    for (int other = 0; other <= slot; other++)
        mention += process_of[other] == process_of[slot];
    return psprintf("%s, %s, %d", quote_literal_cstr(spec->name),
                    quote_literal_cstr(spec_process(spec, process_of[slot])->name), mention);
}

static char *slot_subscript(const Spec *spec, int slot)
{
    return psprintf("(SELECT predrel._slot(%s))", slot_arguments(spec, slot));
}

__attribute__((noreturn)) static void report_lost(const Spec *spec, const char *part,
                                                  const char *process)
{
    RAISE(FAULT_UNKNOWN,
          psprintf("spec \"%s\" no longer has %s of process \"%s\" that a view reads", spec->name,
                   part, process),
          .hint = "Drop the view, and call predrel.create_view again.");
}

static int find_slot(const Spec *spec, const char *process, int mention)
{
    for (int slot = 0; slot < spec->pattern->slot_count; slot++)
        if (strcmp(spec_process(spec, spec->pattern->process_of[slot])->name, process) == 0 &&
            --mention == 0)
            return slot;
    report_lost(spec, "the slot", process);
}

SQL_FUNCTION(predrel_slot)
{
    PG_RETURN_INT32(
        find_slot(spec_load(PG_GETARG_STRING(0)), PG_GETARG_STRING(1), PG_GETARG_INT32(2)) + 1);
}

SQL_FUNCTION(predrel_field)
{
    const Spec *spec = spec_load(PG_GETARG_STRING(0));
    const int slot = find_slot(spec, PG_GETARG_STRING(1), PG_GETARG_INT32(2));
    const Origin *origin = &spec->origins[spec->pattern->process_of[slot]];
    const char *field = PG_GETARG_STRING(3);
    Datum path[] = {CStringGetTextDatum(slot_names(spec->pattern)[slot]),
                    CStringGetTextDatum(field)};
    bool exists = origin->expressions[ROLE_VALUE] && strcmp(field, "value") == 0;
    FOR_EACH (measure, origin->measures)
        exists |= strcmp(measure->name, field) == 0;
    if (!exists)
        report_lost(spec, psprintf("\"%s\"", field), PG_GETARG_STRING(1));
    PG_RETURN_ARRAYTYPE_P(construct_array(path, lengthof(path), TEXTOID, -1, false, TYPALIGN_INT));
}

/* What has no text form in JSON that its type could read stays jsonb. */
static void add_field(StringInfo sql, const char *slot, const char *field, Oid type,
                      const char *column)
{
    bool stays_json = type == JSONBOID || type == JSONOID || type_is_array(type) ||
                      type_is_rowtype(type) || get_typtype(type) == TYPTYPE_PSEUDO;
    appendStringInfo(sql,
                     ", pg_catalog.jsonb_extract_path%s(slots, VARIADIC (SELECT predrel._field(%s, "
                     "%s)))%s AS %s",
                     stays_json ? "" : "_text", slot, quote_literal_cstr(field),
                     stays_json ? "" : cast_to(&(ValueType){type}), column);
}

/* Whether there are any. */
static bool add_value_columns(StringInfo sql, const Spec *spec, List **taken)
{
    const int length = sql->len;
    const char **names = slot_names(spec->pattern);
    for (int slot = 0; slot < spec->pattern->slot_count; slot++) {
        const Origin *origin = &spec->origins[spec->pattern->process_of[slot]];
        if (origin->expressions[ROLE_VALUE])
            add_field(sql, slot_arguments(spec, slot), "value", origin->value_type.oid,
                      column_name(taken, names[slot], "_value"));
        FOR_EACH (measure, origin->measures)
            add_field(sql, slot_arguments(spec, slot), measure->name, measure->type,
                      column_name(taken, psprintf("%s_%s", names[slot], measure->name), ""));
    }
    return sql->len > length;
}

SQL_FUNCTION(predrel_create_view)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    RangeVar *view = view_named(required_text(fcinfo, 1, "view_name"));
    const Binding *binding = spec_validate(spec);
    const Pattern *pattern = spec->pattern;
    extension_require_current();
    const bool is_live = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2);
    List *taken = list_make2(makeString("key"), makeString("span"));
    StringInfoData sql;

    if (is_live && !OidIsValid(live_table_find(spec->name)))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("spec \"%s\" has no live table", spec->name),
                errhint("Call predrel.maintain first."));
    if (is_live)
        taken = list_concat(taken, list_make3(makeString("solution_id"), makeString("start"),
                                              makeString("finish")));
    initStringInfo(&sql);
    appendStringInfo(&sql, "CREATE OR REPLACE VIEW %s AS SELECT key%s AS key, span",
                     quote_qualified_identifier(view->schemaname, view->relname),
                     cast_to(spec_has_group_episodes(spec) ? NULL : binding->key));
    for (int slot = 0; slot < pattern->slot_count; slot++)
        appendStringInfo(&sql, ", spans[%s] AS %s", slot_subscript(spec, slot),
                         column_name(&taken, pattern_slot_name(pattern, slot), ""));
    for (int slot = 0; slot < pattern->slot_count; slot++)
        if (spec->origins[pattern->process_of[slot]].expressions[ROLE_ID])
            appendStringInfo(&sql, ", ids[%s]%s AS %s", slot_subscript(spec, slot),
                             cast_to(binding->ids[pattern->process_of[slot]]),
                             column_name(&taken, pattern_slot_name(pattern, slot), "_id"));
    const char *function = add_value_columns(&sql, spec, &taken) ? "episodes" : "detect";
    if (is_live)
        appendStringInfo(&sql, ", solution_id, start, finish FROM %s",
                         quote_qualified_identifier("predrel_live", spec->name));
    else
        appendStringInfo(&sql, " FROM predrel.%s(%s::pg_catalog.text)", function,
                         quote_literal_cstr(spec->name));

    SPI_connect();
    spi_check(SPI_execute(sql.data, false, 0));
    SPI_finish();
    PG_RETURN_OID(RangeVarGetRelid(view, NoLock, false));
}
