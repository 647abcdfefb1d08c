/* The buffers of all monitors that this transaction has concerned. */
#pragma once

#include "pg/live/apply/evaluate_rows.h"

/* The buffer lasts until the transaction ends. The caller has called commit_expect_rows. */
XactBuffer *buffer_for(Monitor *monitor);
List *buffers_list(void);
void buffers_forget(void);
