#include "pg/catalog/citus_layout.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/rls.h"

#include "pg/catalog/sql_text.h"

enum { IS_SHARDED = 1, IS_REFERENCE, COLOCATION, DISTRIBUTION_COLUMN };

static bool names_column(const Node *node, const char *column)
{
    const Node *last = IsA(node, ColumnRef) ? llast(((const ColumnRef *)node)->fields) : NULL;
    return last && IsA(last, String) && strcmp(strVal(last), column) == 0;
}

/* Where the key has the column: 0 if it is the key, and from 1 for the fields of a ROW. */
static Bitmapset *places_in_key(const char *key, const char *column)
{
    Subject subject = {"a key", key};
    Bitmapset *places = NULL;
    ListCell *cell;
    subject_enter(&subject);
    const Node *parsed = sql_parse_raw(key);
    subject_leave(&subject);
    if (!IsA(parsed, RowExpr))
        return names_column(parsed, column) ? bms_make_singleton(0) : NULL;
    foreach (cell, ((const RowExpr *)parsed)->args)
        if (names_column(lfirst(cell), column))
            places = bms_add_member(places, foreach_current_index(cell) + 1);
    return places;
}

static const char *answer(int column)
{
    return SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column);
}

Layout citus_layout(const Spec *spec)
{
    bool has_shards = false;
    bool keys_are_apart = true;
    bool has_policy = false;
    List *tables = NIL;
    const char *colocation = NULL;
    Bitmapset *places = NULL;
    SPI_connect();
    FOR_SLOTS (process, first_slots(spec_process_count(spec)) & ~spec->computed) {
        const Origin *origin = &spec->origins[process];
        spi_check(
            SPI_execute_with_args("SELECT * FROM predrel._citus_table($1)", 1, (Oid[]){REGCLASSOID},
                                  (Datum[]){ObjectIdGetDatum(origin->relation)}, NULL, true, 0));
        const char *key = origin->expressions[ROLE_KEY];
        const char *column = answer(DISTRIBUTION_COLUMN);
        has_shards |= *answer(IS_SHARDED) == 't';
        has_policy |= check_enable_rls(origin->relation, InvalidOid, true) == RLS_ENABLED;
        tables = list_append_unique_oid(tables, origin->relation);
        if (!key || !column) {
            keys_are_apart &= !key && *answer(IS_REFERENCE) == 't';
            continue;
        }
        places = colocation ? bms_intersect(places, places_in_key(key, column))
                            : places_in_key(key, column);
        colocation = colocation ? colocation : answer(COLOCATION);
        keys_are_apart &= !bms_is_empty(places) && strcmp(colocation, answer(COLOCATION)) == 0;
    }
    /* For one table's policy, Citus could pass over a shard that has rows of another. */
    keys_are_apart &= !has_policy || list_length(tables) == 1;
    SPI_finish();
    return !has_shards ? LAYOUT_LOCAL : keys_are_apart ? LAYOUT_KEY : LAYOUT_SPLIT;
}
