#include "pg/live/admin/routes.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "pg/live/catalog/readers.h"
#include "pg/live/catalog/tags.h"

/* A user's function can be replaced while open transactions still go by its old result. */
static Node *stable_filter(const Monitor *monitor, int process)
{
    const Watched *watched = monitor_watched(monitor, process);
    if (!watched || !watched->is_built_in)
        return NULL;
    return eval_const_expressions(NULL, monitor->binding->expressions[process][ROLE_FILTER]);
}

static char *print_tags(const Monitor *monitor)
{
    StringInfoData json;
    ListCell *cell;
    initStringInfo(&json);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    for (int process = 0; process < spec_process_count(monitor->spec); process++) {
        const Oid source = monitor->stored.sources[process];
        const Tags tags = tags_of_filter(stable_filter(monitor, process));
        appendStringInfoChar(&json, process == 0 ? '[' : ',');
        if (!tags.column || get_attgenerated(source, tags.column->varattno)) {
            appendStringInfoString(&json, "null");
            continue;
        }
        appendStringInfoChar(&json, '[');
        escape_json(&json, get_attname(source, tags.column->varattno, false));
        foreach (cell, tags.values) {
            appendStringInfoChar(&json, ',');
            escape_json(&json, lfirst(cell));
        }
        appendStringInfoChar(&json, ']');
    }
    become_caller(caller);
    return psprintf("%s]", json.data);
}

void routes_store(const Monitor *monitor)
{
    const PlainStreams *streams = monitor->streams;
    call_as_extension("UPDATE predrel._monitor SET tags = $2::jsonb, streams = $3::jsonb, queued = "
                      "$4 WHERE spec = $1",
                      4, (Oid[]){TEXTOID, TEXTOID, TEXTOID, BOOLOID},
                      (Datum[]){CStringGetTextDatum(monitor->stored.name),
                                CStringGetTextDatum(print_tags(monitor)),
                                streams ? CStringGetTextDatum(plain_streams_print(streams)) : 0,
                                BoolGetDatum(monitor->stored.is_queued)},
                      streams ? NULL : "  n ");
    monitor_announce_to_writers();
}
