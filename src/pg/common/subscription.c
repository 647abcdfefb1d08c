#include "pg/common/subscription.h"

#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/worker_internal.h"

#include "pg/common/extension.h"

bool subscription_is_applying(void)
{
    return MySubscription != NULL;
}

bool subscription_has_two_phases(void)
{
    return MySubscription && MySubscription->twophasestate != LOGICALREP_TWOPHASE_STATE_DISABLED;
}

bool subscription_has_own_table(const char *name)
{
    XLogRecPtr unused;
    return MySubscription && GetSubscriptionRelState(MySubscription->oid, extension_relation(name),
                                                     &unused) != SUBREL_STATE_UNKNOWN;
}
