/*
 * XACT_EVENT_PRE_COMMIT is too late for users' triggers: cursors have been closed, and postgres_fdw
 * may have had its turn, after which a write to a foreign table crashes the server. A hidden portal
 * is dropped just before that, in a loop that goes on until nothing is left to do.
 */
#include "pg/compat.h"

#include "pg/live/commit_hook.h"

#include "access/xact.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

#define PORTAL_NAME "<predrel commit>"

static void (*pending_work)(void) = NULL;

/* An abort drops the portal too, and so does CLOSE, which has a snapshot. */
static void at_portal_drop(Portal portal)
{
    if (portal->status == PORTAL_READY && IsTransactionState() && !ActiveSnapshotSet())
        pending_work();
}

void run_before_commit(void (*work)(void))
{
    pending_work = work;
    if (GetPortalByName(PORTAL_NAME))
        return;
    Portal portal = CreatePortal(PORTAL_NAME, false, false);
    PortalDefineQuery(portal, NULL, "", CMDTAG_UNKNOWN, NIL, NULL);
    PortalStart(portal, NULL, 0, InvalidSnapshot);
    portal->visible = false;
    portal->cleanup = at_portal_drop;
}
