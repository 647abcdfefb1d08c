#pragma once

/*
 * Has `work` called when the transaction commits or is prepared: after deferred triggers, and while
 * any SQL can still run.
 */
void run_before_commit(void (*work)(void));
