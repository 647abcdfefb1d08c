#include "pg/live/catalog/plain_streams.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "pg/catalog/sql_text.h"
#include "pg/live/catalog/tags.h"
#include "pg/scan/fast_expr.h"

#define FIRST_NUMBER UINT64CONST(0xcbf29ce484222325)
/* A real or a numeric can compare otherwise than its double if it is this close to a limit. */
#define LIMIT_MARGIN 1e-6

bool can_be_plain_key(Oid type, Oid collation)
{
    return type == UUIDOID || can_be_tag(type, collation);
}

bool can_be_plain_value(Oid type)
{
    return type == FLOAT8OID || type == FLOAT4OID || type == NUMERICOID || type == INT2OID ||
           type == INT4OID || type == INT8OID || type == BOOLOID;
}

static uint64 add_text(uint64 number, const char *text)
{
    return stream_number_add(number, text, strlen(text));
}

static void number_stream(PlainStream *stream, const char *key)
{
    stream->layout = add_text(add_text(add_text(FIRST_NUMBER, key), stream->stamp), stream->value);
    for (int i = 0; i < stream->tag_count; i++)
        stream->layout = add_text(stream->layout, stream->tags[i].column);
    stream->number = stream->layout;
    for (int i = 0; i < stream->tag_count; i++)
        stream->number = add_text(stream->number, stream->tags[i].value);
}

static bool find_tags(Oid table, Node *filter, PlainStream *stream)
{
    ListCell *cell;
    foreach (cell, make_ands_implicit((Expr *)eval_const_expressions(NULL, filter))) {
        const Tags tags = tags_of_filter(lfirst(cell));
        if (!tags.column || !IsA(lfirst(cell), OpExpr) || stream->tag_count == MAX_STREAM_TAGS)
            return false;
        stream->tags[stream->tag_count++] =
            (StreamTag){get_attname(table, tags.column->varattno, false), linitial(tags.values)};
    }
    return true;
}

/* Returns the values for which the test gives this truth, or none if they are not one range. */
static ValueRange values_giving(const FastExpr *test, bool truth)
{
    if (test->kind == PROBE_COLUMN)
        return range_of(truth);
    const int orders = truth ? test->accepts : ACCEPTS_ALL & ~test->accepts;
    const bool is_rounded = test->type == FLOAT4OID || test->type == NUMERICOID;
    const double limit = is_rounded || test->type == FLOAT8OID ? test->real : (double)test->integer;
    const double margin = is_rounded || fabs(limit) > SMALL_LIMIT ? fabs(limit) * LIMIT_MARGIN : 0;
    const bool has_limit = (orders & ACCEPTS_EQUAL) && margin == 0;
    if ((orders & ACCEPTS_LESS) && (orders & ACCEPTS_GREATER))
        return EMPTY_RANGE;
    return (ValueRange){.low = orders & ACCEPTS_LESS ? -ANY_NUMBER
                               : has_limit           ? limit
                                                     : nextafter(limit + margin, INFINITY),
                        .high = orders & ACCEPTS_GREATER ? ANY_NUMBER
                                : has_limit              ? limit
                                                         : nextafter(limit - margin, -INFINITY)};
}

static bool is_plain_test(const FastExpr *test)
{
    return test->kind == PROBE_COLUMN || test->kind == PROBE_FLOAT8 || test->kind == PROBE_NUMBER;
}

/* Returns the number of the column that has the values or the readings, or 0 if none has. */
static AttrNumber find_value(Node *const *expressions, PlainStream *stream)
{
    if (stream->is_signal) {
        const FastExpr value = fast_expr_compile(expressions[ROLE_VALUE]);
        return (AttrNumber)(value.kind == PROBE_COLUMN || value.kind == PROBE_TO_FLOAT8
                                ? value.column + 1
                                : 0);
    }
    const FastExpr holds = fast_expr_compile(expressions[ROLE_HOLDS]);
    const FastExpr releases = fast_expr_compile(expressions[ROLE_RELEASES]);
    const bool has_releases = releases.kind != PROBE_NONE;
    if (!is_plain_test(&holds) ||
        (has_releases && (!is_plain_test(&releases) || releases.column != holds.column)))
        return 0;
    stream->keeps[false] = values_giving(&holds, false);
    stream->keeps[true] =
        has_releases ? values_giving(&releases, false) : values_giving(&holds, true);
    return (AttrNumber)(holds.column + 1);
}

static bool describe_stream(const Binding *binding, PlainStream *stream)
{
    const Oid table = binding->spec->origins[stream->process].relation;
    Node *const *expressions = binding->expressions[stream->process];
    const Var *stamp = sql_as_column(expressions[ROLE_STAMP]);
    if (!stamp || stamp->vartype != TIMESTAMPTZOID || expressions[ROLE_FINISH] ||
        (expressions[ROLE_ID] && !sql_as_column(expressions[ROLE_ID])) ||
        !find_tags(table, expressions[ROLE_FILTER], stream))
        return false;
    stream->stamp = get_attname(table, stamp->varattno, false);
    stream->is_signal = expressions[ROLE_VALUE] != NULL;
    stream->value = "";
    if (!stream->is_signal && !expressions[ROLE_HOLDS])
        return true;
    const AttrNumber value = find_value(expressions, stream);
    if (value == 0 || !can_be_plain_value(get_atttype(table, value)))
        return false;
    stream->value = get_attname(table, value, false);
    return true;
}

/* Returns the name of the column, "" without a key, or NULL. */
static const char *find_key(const Binding *binding, int process)
{
    const Var *key = sql_as_column(binding->expressions[process][ROLE_KEY]);
    if (!binding->key)
        return "";
    return key && can_be_plain_key(key->vartype, key->varcollid)
               ? get_attname(binding->spec->origins[process].relation, key->varattno, false)
               : NULL;
}

PlainStreams *plain_streams_find(const Binding *binding, const Watched *watched, SlotSet processes)
{
    const Oid table = watched->source->relation;
    PlainStreams streams = {0};
    ListCell *cell;
    if (binding->sources.count > 1 || binding->text_signals || !watched->is_built_in)
        return NULL;
    foreach (cell, watched->columns) {
        const AttrNumber column = lfirst_node(Var, cell)->varattno;
        if (column <= 0)
            return NULL;
        streams.columns = lappend(streams.columns, get_attname(table, column, false));
    }
    FOR_SLOTS (process, processes) {
        const char *key = find_key(binding, (int)process);
        PlainStream stream = {.process = (int)process};
        if (!key || (streams.key && strcmp(key, streams.key) != 0) ||
            !describe_stream(binding, &stream))
            return NULL;
        number_stream(&stream, streams.key = key);
        PUSH(streams.all) = stream;
    }
    return streams.key ? memcpy(NEW(PlainStreams), &streams, sizeof(streams)) : NULL;
}

static void print_text(StringInfo json, const char *text)
{
    appendStringInfoChar(json, ',');
    escape_json(json, text);
}

/* The first array has the key and the columns. Each other one has a stream, with its tags last. */
char *plain_streams_print(const PlainStreams *streams)
{
    StringInfoData json;
    ListCell *cell;
    initStringInfo(&json);
    appendStringInfoString(&json, "[[");
    escape_json(&json, streams->key);
    foreach (cell, streams->columns)
        print_text(&json, lfirst(cell));
    FOR_EACH (stream, streams->all) {
        appendStringInfo(&json, "],[\"%d\"", stream->process);
        print_text(&json, stream->is_signal ? "signal" : "rows");
        print_text(&json, stream->stamp);
        print_text(&json, stream->value);
        for (int i = 0; i < stream->tag_count; i++) {
            print_text(&json, stream->tags[i].column);
            print_text(&json, stream->tags[i].value);
        }
    }
    return psprintf("%s]]", json.data);
}

static PlainStream read_stream(JsonbContainer *texts, const char *key)
{
    PlainStream stream = {.process = (int)strtol(json_text_at(texts, 0), NULL, 10),
                          .is_signal = strcmp(json_text_at(texts, 1), "signal") == 0,
                          .stamp = json_text_at(texts, 2),
                          .value = json_text_at(texts, 3)};
    for (uint32 place = 4; place < JsonContainerSize(texts); place += 2)
        stream.tags[stream.tag_count++] =
            (StreamTag){json_text_at(texts, place), json_text_at(texts, place + 1)};
    number_stream(&stream, key);
    return stream;
}

PlainStreams *plain_streams_read(Jsonb *stored)
{
    PlainStreams *streams = NEW(PlainStreams);
    JsonbContainer *names = getIthJsonbValueFromContainer(&stored->root, 0)->val.binary.data;
    streams->key = json_text_at(names, 0);
    for (uint32 place = 1; place < JsonContainerSize(names); place++)
        streams->columns = lappend(streams->columns, json_text_at(names, place));
    for (uint32 place = 1; place < JB_ROOT_COUNT(stored); place++)
        PUSH(streams->all) = read_stream(
            getIthJsonbValueFromContainer(&stored->root, place)->val.binary.data, streams->key);
    return streams;
}
