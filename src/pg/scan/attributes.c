#include "pg/scan/attributes.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg/catalog/signal_type.h"
#include "pg/catalog/trust.h"
#include "pg/scan/scan.h"
#include "pg/types/datums.h"

enum { COLUMN_KEY, COLUMN_CARRIED, COLUMN_WRITTEN };

typedef struct AttributeRow {
    Datum key;
    int process;
    const char *text;
    const char *group;
} AttributeRow;

typedef VECTOR(AttributeRow) AttributeRows;

static const char *text_of_value(const FlowNode *node, const TupleTableSlot *row)
{
    const Datum carried = row->tts_values[COLUMN_CARRIED];
    if (row->tts_isnull[COLUMN_CARRIED])
        return NULL;
    if (node->is_duration)
        return float8out_internal(
            (double)duration_from_interval(DatumGetIntervalP(row->tts_values[COLUMN_WRITTEN]),
                                           "an attribute") /
            USECS_PER_SEC);
    return node->values == SCALAR_NUMBER ? float8out_internal(DatumGetFloat8(carried))
                                         : TextDatumGetCString(carried);
}

typedef struct GroupName {
    Datum value;
    const char *text;
    int row;
} GroupName;

typedef VECTOR(GroupName) GroupNames;

static int compare_names(const void *a, const void *b, void *type)
{
    const GroupName *first = a;
    const GroupName *second = b;
    const int order = value_order_keys(type, first->value, second->value);
    return order ? order : strcmp(first->text, second->text);
}

/* Equal values can print differently, as 1.0 and 1.00 do. Their group takes the first text. */
static void name_groups(GroupNames *names, ValueType *type, AttributeRows *rows)
{
    const GroupName *first = names->items;
    host_sort(names->items, names->count, sizeof(GroupName), compare_names, type);
    FOR_EACH (name, *names) {
        if (value_order_keys(type, first->value, name->value) != 0)
            first = name;
        rows->items[name->row].group = first->text;
    }
}

static Datum copy_value(const ValueType *type, Datum value)
{
    return datumCopy(value_flatten(type, value), type->by_value, type->length);
}

static void read_rows(const Binding *binding, const Source *source, AttributeRows *rows)
{
    const Spec *spec = binding->spec;
    const int process = __builtin_ctzll(source->processes);
    Node *const *expressions = binding->expressions[process];
    Node *written = binding->as_written[process][ROLE_VALUE];
    List *columns =
        list_make3(expressions[ROLE_KEY] ? expressions[ROLE_KEY] : makeBoolConst(true, false),
                   expressions[ROLE_VALUE], written);
    Query *query = linitial(QueryRewrite(source_query(source, columns, expressions[ROLE_FILTER])));
    trust_check_query(query);
    QueryDesc *scan = source_scan_start(
        &(SourceScan){source, .plan = pg_plan_query(query, "predrel attributes", 0, NULL)});
    const ValueType *key = expressions[ROLE_KEY] ? binding->key : NULL;
    ValueType *group =
        process != spec->partition
            ? NULL
            : value_type_new(getBaseType(exprType(written)), exprTypmod(written),
                             exprCollation(written), "the attribute of PARTITION BY");
    GroupNames names = {0};
    for (TupleTableSlot *row = ExecProcNode(scan->planstate); !TupIsNull(row);
         row = ExecProcNode(scan->planstate)) {
        slot_getallattrs(row);
        if (row->tts_isnull[COLUMN_KEY])
            continue;
        if (group && !row->tts_isnull[COLUMN_WRITTEN])
            PUSH(names) =
                (GroupName){copy_value(group, row->tts_values[COLUMN_WRITTEN]),
                            value_print(group, row->tts_values[COLUMN_WRITTEN]), rows->count};
        PUSH(*rows) = (AttributeRow){
            key ? copy_value(key, row->tts_values[COLUMN_KEY]) : 0, process,
            text_of_value(&spec->flow->nodes.items[spec->flow->state_of[process]], row)};
    }
    name_groups(&names, group, rows);
    source_scan_end(scan);
}

static Asset asset_new(const Spec *spec, Datum key)
{
    return (Asset){key, NEW_ARRAY(const char *, asset_text_count(spec))};
}

static void take_row(const Spec *spec, Asset *asset, const AttributeRow *row)
{
    asset->repeated |= asset->listed & SLOT_BIT(row->process);
    asset->listed |= SLOT_BIT(row->process);
    asset->texts[row->process] = row->text;
    if (row->process == spec->partition)
        asset->texts[spec_process_count(spec)] = row->group;
}

static int compare_rows(const void *a, const void *b, void *type)
{
    return value_order_keys(type, ((const AttributeRow *)a)->key, ((const AttributeRow *)b)->key);
}

Attributes *attributes_read(const Binding *binding)
{
    const Spec *spec = binding->spec;
    Attributes *attributes = NEW(Attributes);
    AttributeRows keyed = {0};
    AttributeRows shared = {0};
    *attributes = (Attributes){binding, asset_new(spec, 0), asset_new(spec, 0)};
    FOR_EACH (source, binding->attribute_sources)
        read_rows(binding, source,
                  spec_process(spec, __builtin_ctzll(source->processes))->keyed ? &keyed : &shared);
    FOR_EACH (row, shared)
        take_row(spec, &attributes->shared, row);
    host_sort(keyed.items, keyed.count, sizeof(AttributeRow), compare_rows, binding->key);
    FOR_EACH (row, keyed) {
        if (row == keyed.items || compare_rows(row - 1, row, binding->key) != 0)
            PUSH(attributes->keyed) = asset_new(spec, row->key);
        take_row(spec, &LAST(attributes->keyed), row);
    }
    return attributes;
}

static void refuse_repeated(const Spec *spec, const Asset *asset, const char *key)
{
    const char *name = spec_process(spec, __builtin_ctzll(asset->repeated))->name;
    ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
            key ? errmsg("attribute \"%s\" has several rows for key %s", name, key)
                : errmsg("attribute \"%s\" has several rows, and no key", name),
            errhint("Delete all but one, or choose one with a filter. For a value that has a past, "
                    "give the process a stamp."));
}

void attributes_require_unique(const Attributes *attributes)
{
    const Binding *binding = attributes->binding;
    if (attributes->shared.repeated)
        refuse_repeated(binding->spec, &attributes->shared, NULL);
    FOR_EACH (asset, attributes->keyed)
        if (asset->repeated)
            refuse_repeated(binding->spec, asset, value_print(binding->key, asset->key));
}

static int compare_assets(const void *a, const void *b, void *type)
{
    return value_order_keys(type, ((const Asset *)a)->key, ((const Asset *)b)->key);
}

const Asset *attributes_find(const Attributes *attributes, Datum key)
{
    const Asset *found =
        bsearch_arg(&(Asset){key}, attributes->keyed.items, attributes->keyed.count, sizeof(Asset),
                    compare_assets, attributes->binding->key);
    return found ? found : &attributes->unlisted;
}

void attributes_convert(const Spec *spec, const char *const *own, const char *const *shared,
                        IdStore *ids, Scalar *values)
{
    FOR_SLOTS (process, spec->attributes) {
        const char *text = (spec_process(spec, (int)process)->keyed ? own : shared)[process];
        const bool is_number =
            spec->flow->nodes.items[spec->flow->state_of[process]].values == SCALAR_NUMBER;
        const double number =
            text && is_number ? DatumGetFloat8(DirectFunctionCall1(float8in, CStringGetDatum(text)))
                              : 0;
        values[process] = !text || isnan(number) ? SCALAR_NULL
                          : is_number
                              ? scalar_of_number(number)
                              : scalar_of_integer(text_encode(ids, CStringGetTextDatum(text)));
    }
}
