/*
 * XACT_EVENT_PRE_COMMIT is too late for users' triggers: cursors have been closed, and postgres_fdw
 * may have had its turn, after which a write to a foreign table crashes the server. A hidden portal
 * is dropped just before that, in a loop that goes on until nothing is left to do.
 */
#include "pg/common/compat.h"

#include "pg/live/apply/commit_hook.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/portal.h"

#define PORTAL_NAME "<predrel commit>"

static void (*pending_work)(void) = NULL;
static bool is_closing = false;
static ProcessUtility_hook_type next_hook = NULL;

/* An abort drops the portal too. */
static void at_portal_drop(Portal portal)
{
    if (IsTransactionState() && !is_closing)
        pending_work();
}

/* It is done from the start, since a portal that is ready to run forbids COPY FREEZE. No savepoint
 * owns it. */
static void make_portal(void)
{
    Portal portal = CreatePortal(PORTAL_NAME, false, false);
    portal->sourceText = "";
    portal->status = PORTAL_DONE;
    portal->visible = false;
    portal->cleanup = at_portal_drop;
    portal->createSubid = portal->activeSubid = TopSubTransactionId;
    portal->createLevel = 1;
    ResourceOwnerNewParent(portal->resowner, TopTransactionResourceOwner);
}

/* CLOSE ALL drops hidden portals too. */
static void run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *receiver,
                        QueryCompletion *completion)
{
    ProcessUtility_hook_type run = next_hook ? next_hook : standard_ProcessUtility;
    bool may_drop_ours =
        IsA(statement->utilityStmt, ClosePortalStmt) && GetPortalByName(PORTAL_NAME);
    is_closing = may_drop_ours;
    PG_TRY();
    {
        run(statement, text, is_read_only, context, parameters, environment, receiver, completion);
    }
    PG_FINALLY();
    {
        is_closing = false;
        if (may_drop_ours)
            run_before_commit(pending_work);
    }
    PG_END_TRY();
}

void run_before_commit(void (*work)(void))
{
    if (!pending_work) {
        next_hook = ProcessUtility_hook;
        ProcessUtility_hook = run_utility;
    }
    pending_work = work;
    if (!GetPortalByName(PORTAL_NAME))
        make_portal();
}
