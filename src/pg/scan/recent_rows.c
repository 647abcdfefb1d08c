#include "pg/scan/recent_rows.h"

#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "pg/catalog/trust.h"
#include "pg/scan/extractor.h"
#include "pg/scan/scan.h"

typedef struct Lookout {
    DestReceiver methods;
    Moment now;
    bool is_span;
    bool has_found;
} Lookout;

static bool look_at_stamp(TupleTableSlot *slot, DestReceiver *self)
{
    Lookout *lookout = (Lookout *)self;
    bool is_null;
    const Datum stamp = slot_getattr(slot, 1, &is_null);
    lookout->has_found =
        !is_null && stamp_is_recent(time_as_span(stamp, lookout->is_span).start_lo, lookout->now);
    return !lookout->has_found;
}

/* The recent rows of a log lie at its end, so an index finds one sooner than a scan does. */
static PlannedStmt *plan_stamps(const Source *source, Node *stamp, Node *condition, bool needs_one)
{
    Query *query = linitial(QueryRewrite(source_query(source, list_make1(stamp), condition)));
    const int level = NewGUCNestLevel();
    trust_check_query(query);
    if (needs_one) {
        query->limitCount = (Node *)makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
                                              Int64GetDatum(1), false, true);
        query->limitOption = LIMIT_OPTION_COUNT;
    }
    setting_override("enable_seqscan", "off");
    PlannedStmt *plan = pg_plan_query(query, "predrel recent rows", CURSOR_OPT_FAST_PLAN, NULL);
    plan->jitFlags = PGJIT_NONE;
    AtEOXact_GUC(true, level);
    return plan;
}

static bool has_recent_row(const Binding *binding, const Source *source, int process, Moment now)
{
    Node *stamp = binding->expressions[process][ROLE_STAMP];
    Node *written = binding->as_written[process][ROLE_STAMP];
    const bool has_all = binding_stamps_every_row(binding, process);
    /* Each bound is widened by a microsecond. */
    List *conditions = has_all
                           ? time_conditions(binding, written, now - RECENT_DURATION + 2, now - 1)
                           : list_make1(binding->expressions[process][ROLE_FILTER]);
    /* Only the bounds of a plain timestamptz leave no other rows. */
    const bool is_exact = IsA(stamp, Var) && exprType(stamp) == TIMESTAMPTZOID;
    Node *condition = (Node *)make_ands_explicit(conditions);
    SourceScan scan = {.plan = plan_stamps(source, stamp, condition, is_exact)};
    Lookout lookout = {receiver_for(look_at_stamp), now, exprType(stamp) != TIMESTAMPTZOID};
    QueryDesc *query = source_scan_start(&scan);
    query->dest = &lookout.methods;
    EXECUTOR_RUN(query);
    query->dest = None_Receiver;
    source_scan_end(query);
    return lookout.has_found;
}

bool sources_have_recent_row(const Binding *binding, Moment now)
{
    FOR_EACH (source, binding->sources) {
        List *asked = NIL;
        FOR_SLOTS (process, source->processes) {
            Node *stamp = binding->expressions[process][ROLE_STAMP];
            if (list_member(asked, stamp))
                continue;
            if (has_recent_row(binding, source, (int)process, now))
                return true;
            if (binding_stamps_every_row(binding, (int)process))
                asked = lappend(asked, stamp);
        }
    }
    return false;
}
