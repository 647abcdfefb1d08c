/* Starts the background worker of a database, and brings it back after a restart or a crash. */
#pragma once

#include "pg/live/catalog/monitor.h"

#include "postmaster/bgworker.h"
#include "storage/lock.h"

/* sql/install looks for the worker by this name. */
#define WORKER_TYPE "predrel worker"
#define MIN_PAUSE (INT64_C(10) * 1000)
#define START_POLL_MS 10
#define MAX_SLOW_ROLES 16

typedef struct WorkerOptions {
    long pause;      /* in milliseconds */
    bool is_revived; /* it takes its pause from predrel._restart, and lasts as long as that row */
    bool enrols;     /* It first adds that row, if there is none. */
    Oid only_role;   /* If this is valid, the process serves that role's monitors once, and ends. */
    int slow_count;
    Oid slow_roles[MAX_SLOW_ROLES]; /* The worker leaves the monitors of these to such processes. */
} WorkerOptions;

/* Returns the process id of this database's worker, which may be running already. */
int worker_start(Duration pause, bool restarts);
/* For predrel.maintain: has it run from the commit on, unless a superuser has stopped it. */
void worker_request(void);
/* Time stands still for a restored or copied monitor, until this is called at its first use. */
void worker_note_use(Monitor *monitor);
bool monitor_is_in_use(const MonitorRow *monitor);
bool worker_is_running(void);
/*
 * Starts it if it should run and does not. It seldom looks, and does not wait. Only a write starts
 * the first worker of a restored or copied database.
 */
void worker_revive(bool is_write);
/* Has that happen at the queries of a session that has loaded the library. */
void worker_install_revival(void);
/* While the library is being preloaded. */
void worker_register_launcher(void);

/* For the worker itself. */
bool worker_register(Oid database, const WorkerOptions *options, BackgroundWorkerHandle **handle);
/* Has the database keep a worker while a monitor needs one. Returns false if that was settled. */
bool worker_enrol(void);
/* The worker holds it exclusively. */
LOCKTAG worker_lock(void);
/* In milliseconds; 0 unless it is to come back. Within a transaction. */
long worker_restart_pause(void);
