/* predrel.feed, advance, drain and retire. */
#include "pg/live/apply/apply.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "pg/api/forward.h"
#include "pg/catalog/signal_type.h"
#include "pg/catalog/sql_text.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/input/advance.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/repair/key_sleep.h"
#include "pg/live/store/queue_table.h"
#include "pg/live/store/state.h"
#include "pg/rows/key_identity.h"
#include "pg/scan/row_codec.h"
#include "pg/types/arguments.h"

enum {
    FEED_SPEC,
    FEED_PROCESS,
    FEED_STAMP,
    FEED_FINISH,
    FEED_HOLDS,
    FEED_KEY,
    FEED_ID,
    FEED_RELEASES,
    FEED_VALUE
};

typedef struct Feeding {
    FunctionCallInfo fcinfo;
    const Monitor *monitor;
    int process;
    BatchWriter batch;
    Node *casts[FEED_VALUE + 1];
    bool is_skipped;
} Feeding;

/* The argument as an expression of the wanted type. A wrong type is the caller's error. */
static Node *cast_argument(FunctionCallInfo fcinfo, int n, const char *name, Oid type)
{
    if (n >= PG_NARGS() || PG_ARGISNULL(n))
        return NULL;
    Oid given = get_fn_expr_argtype(fcinfo->flinfo, n);
    Node *value = (Node *)makeConst(given, -1, get_typcollation(given), get_typlen(given),
                                    PG_GETARG_DATUM(n), false, get_typbyval(given));
    if (given == type && type != RECORDOID)
        return value;
    /* Text can say any value, and so can the fields of a ROW. */
    if (given == UNKNOWNOID || given == TEXTOID || type == RECORDOID) {
        return (Node *)makeString(datum_print(given, PG_GETARG_DATUM(n)));
    }
    Node *cast = coerce_to_target_type(NULL, value, given, type, -1, COERCION_ASSIGNMENT,
                                       COERCE_IMPLICIT_CAST, -1);
    if (!cast)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s must be %s, not %s", name, format_type_be(type), format_type_be(given)),
                errhint("Add a cast."));
    return cast;
}

/* The value as the core carries it. */
static Node *cast_value(FunctionCallInfo fcinfo, Oid type)
{
    const bool is_real = signal_carrier(type) == FLOAT8OID &&
                         get_fn_expr_argtype(fcinfo->flinfo, FEED_VALUE) == FLOAT4OID;
    Node *value = cast_argument(fcinfo, FEED_VALUE, "value", is_real ? FLOAT4OID : type);
    if (value && IsA(value, String))
        value = sql_cast(NULL,
                         (Node *)makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                                           CStringGetTextDatum(strVal(value)), false, false),
                         type, COERCION_EXPLICIT);
    return value ? signal_carried(value) : NULL;
}

static bool evaluate_argument(Node *cast, const ValueType *type, Datum *value)
{
    bool is_null = !cast;
    if (cast && IsA(cast, String))
        *value = value_parse(type, strVal(cast));
    else if (cast) {
        FastExpr probe = fast_expr_compile(cast);
        *value = ExecEvalExpr(probe.state, CreateStandaloneExprContext(), &is_null);
    }
    return !is_null;
}

static void evaluate_arguments(void *context)
{
    Feeding *feeding = context;
    FunctionCallInfo fcinfo = feeding->fcinfo;
    const Binding *binding = feeding->monitor->binding;
    const int process = feeding->process;
    const ValueType time = {binding->intervalts, -1};
    bool is_reading = spec_process(binding->spec, process)->shaping.readings;
    Extracted extracted = {0};
    Datum stamp = 0;
    Datum finish = 0;

    feeding->is_skipped =
        !evaluate_argument(feeding->casts[FEED_STAMP], &time, &stamp) ||
        (is_reading && PG_ARGISNULL(FEED_HOLDS)) ||
        ((binding->keyed & SLOT_BIT(process)) &&
         !evaluate_argument(feeding->casts[FEED_KEY], binding->key, &extracted.key));
    if (feeding->is_skipped)
        return;
    if (binding->signals & SLOT_BIT(process)) {
        Datum value;
        if (!evaluate_argument(
                feeding->casts[FEED_VALUE],
                &(ValueType){signal_carrier(binding->spec->origins[process].value_type.oid), -1},
                &value))
            return;
        extracted.row.value = (int64)value;
    }
    extracted.row.span = *DatumGetSpan(stamp);
    extracted.has_id =
        evaluate_argument(feeding->casts[FEED_ID], binding->ids[process], &extracted.id);
    if (is_reading)
        extracted.row.flags =
            (PG_GETARG_BOOL(FEED_HOLDS) ? ROW_HOLDS : 0) |
            (!PG_ARGISNULL(FEED_RELEASES) && PG_GETARG_BOOL(FEED_RELEASES) ? ROW_RELEASES : 0);
    else if (binding->expressions[process][ROLE_FINISH])
        extractor_set_period(binding, process, &extracted,
                             evaluate_argument(feeding->casts[FEED_FINISH], &time, &finish)
                                 ? DatumGetSpan(finish)
                                 : NULL);
    if (!is_reading && !span_is_ongoing(&extracted.row.span))
        extracted.row.flags = ROW_MAY_FINISH;
    batch_write(&feeding->batch, process, &extracted);
}

static void check_arguments(Feeding *feeding)
{
    static const struct {
        int argument;
        Role role;
    } roles[] = {{FEED_STAMP, ROLE_STAMP},
                 {FEED_FINISH, ROLE_FINISH},
                 {FEED_KEY, ROLE_KEY},
                 {FEED_ID, ROLE_ID}};
    FunctionCallInfo fcinfo = feeding->fcinfo;
    const Binding *binding = feeding->monitor->binding;
    for (size_t i = 0; i < lengthof(roles); i++) {
        int n = roles[i].argument;
        const char *name = role_names[roles[i].role];
        const ValueType *type = n == FEED_KEY  ? binding->key
                                : n == FEED_ID ? binding->ids[feeding->process]
                                               : NULL;
        /* One trigger often feeds several processes, so what one has no use for is ignored. */
        if (binding->spec->origins[feeding->process].expressions[roles[i].role])
            feeding->casts[n] =
                cast_argument(fcinfo, n, name, type ? type->oid : binding->intervalts);
    }
    if (binding->signals & SLOT_BIT(feeding->process))
        feeding->casts[FEED_VALUE] =
            cast_value(fcinfo, binding->spec->origins[feeding->process].value_type.oid);
}

SQL_FUNCTION(predrel_feed)
{
    Monitor *monitor = monitor_hold(required_text(fcinfo, FEED_SPEC, "spec"), monitor_require);
    Feeding feeding = {fcinfo, monitor,
                       pattern_find_process(monitor->spec->pattern,
                                            required_text(fcinfo, FEED_PROCESS, "process"), false,
                                            -1)};
    XactBuffer *buffer = xact_for(monitor);
    if (monitor->stored.has_triggers || is_polled(monitor))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the monitor of spec \"%s\" gets its rows %s", monitor->stored.name,
                       monitor->stored.has_triggers ? "from its own triggers" : "by polling"),
                errhint("To feed it yourself, start it with triggers => false."));
    if (monitor->spec->computed & SLOT_BIT(feeding.process))
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" is a formula, and takes no rows",
                       spec_process(monitor->spec, feeding.process)->name),
              .hint = "Feed the processes that it names.");
    PreventCommandIfReadOnly("predrel.feed");
    xact_require_idle(buffer);
    InitMaterializedSRF(fcinfo, 0);
    check_arguments(&feeding);

    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    batch_writer_init(&feeding.batch, monitor->binding);
    const ErrorData *error = attempt(evaluate_arguments, &feeding);
    become_caller(caller);
    if (error)
        xact_add_miss(buffer, xact_tag(),
                      &(Miss){MISS_ERROR,
                              error->detail ? psprintf("%s. %s", error->message, error->detail)
                                            : error->message,
                              spec_process(monitor->spec, feeding.process)->name});
    xact_add_counts(buffer, xact_tag(), (RowTally){.skipped = feeding.is_skipped});
    if (!batch_finish(&feeding.batch))
        return (Datum)0;

    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    log_add(&buffer->batches, xact_tag(), &feeding.batch.bytes);
    if (!monitor->stored.is_queued && extension_is_current())
        apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST, .echo = result});
    return (Datum)0;
}

static Datum work_off(FunctionCallInfo fcinfo, Moment to)
{
    const char *name = required_text(fcinfo, 0, "spec");
    int64 added;
    if (is_forwarded(fcinfo, name, NULL, &added))
        PG_RETURN_INT64(added);
    Monitor *monitor = monitor_hold(name, monitor_require);
    XactBuffer *buffer = xact_for(monitor);
    PreventCommandIfReadOnly(to == MOMENT_PAST ? "predrel.drain" : "predrel.advance");
    worker_note_use(monitor);
    xact_sort_out(buffer);
    int64 due_keys = INT64_MAX;
    if (to == MOMENT_PAST && !queue_has_work(monitor->stored.id, false) &&
        log_is_empty(&buffer->batches) && !state_has_due_keys(&monitor->stored, monitor_now()))
        PG_RETURN_INT64(0);
    PG_RETURN_INT64(
        monitor_advance(buffer, (ApplyRequest){.advances_to = to, .due_keys = &due_keys}));
}

SQL_FUNCTION(predrel_advance)
{
    require_argument(fcinfo, 1, "to_time");
    Moment to = PG_GETARG_TIMESTAMPTZ(1);
    if (!moment_is_finite(to))
        RAISE(FAULT_INVALID, psprintf("to_time must be finite: %s", moment_print(to)),
              .hint = "Give the time up to which all rows are in.");
    return work_off(fcinfo, to);
}

SQL_FUNCTION(predrel_drain)
{
    return work_off(fcinfo, MOMENT_PAST);
}

static const char *identity_of(const Monitor *monitor, FunctionCallInfo fcinfo, int n)
{
    ValueType *type = monitor->binding->key;
    if (!type && !PG_ARGISNULL(n))
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", monitor->stored.name),
              .hint = "Pass NULL for the key.");
    if (!type)
        return NO_KEY_IDENTITY;
    const char *text = required_text(fcinfo, n, "key");
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    const Datum key = value_parse(type, text);
    const char *identity = key_identity(type, key, value_print(type, key));
    become_caller(caller);
    return identity;
}

SQL_FUNCTION(predrel_retire)
{
    const char *name = required_text(fcinfo, 0, "spec");
    int64 count;
    if (is_forwarded(fcinfo, name, NULL, &count))
        PG_RETURN_BOOL(count > 0);
    Monitor *monitor = monitor_hold(name, monitor_require);
    PreventCommandIfReadOnly("predrel.retire");
    if (!monitor->stored.can_repair)
        RAISE(FAULT_UNSUPPORTED,
              psprintf("spec \"%s\" has a plain monitor, which cannot retire a key", name),
              .hint = "Call predrel.maintain first.");
    Retirement retirement = {.identity = identity_of(monitor, fcinfo, 1)};
    XactBuffer *buffer = xact_for(monitor);
    xact_sort_out(buffer);
    monitor_advance(buffer, (ApplyRequest){.advances_to = MOMENT_PAST, .retirement = &retirement});
    PG_RETURN_BOOL(retirement.was_known);
}

SQL_FUNCTION(predrel_sleeping_horizon)
{
    const MonitorRow *monitor = monitor_row_find(PG_GETARG_STRING(0));
    const Oid user = GetUserId();
    if (!monitor || !(has_privs_of_role(user, monitor->owner) ||
                      has_privs_of_role(user, ROLE_PG_READ_ALL_STATS)))
        PG_RETURN_NULL();
    PG_RETURN_TIMESTAMPTZ(key_sleep_horizon(monitor, PG_GETARG_STRING(1)));
}
