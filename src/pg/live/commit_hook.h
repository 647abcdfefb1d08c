#ifndef PREDREL_COMMIT_HOOK_H
#define PREDREL_COMMIT_HOOK_H

/*
 * Has `work` called when the transaction commits or is prepared: after deferred triggers, and while
 * any SQL can still run. CLOSE ALL and the abort of the current subtransaction cancel that.
 */
void run_before_commit(void (*work)(void));

#endif
