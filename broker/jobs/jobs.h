/* The job queue, as the rest of the broker sees it. docs/jobs.md describes it. */
#pragma once

#include "nodes.h"

/* Checks the settings. */
bool jobs_setup(struct error *err);

/* Reads the lanes and the running jobs from Redis, after the operations. */
void jobs_load(task_fn done);
void jobs_start(void);

/* nodes_place, for a job's sandbox. On success the job runs, so the sandbox must be made. */
struct node *jobs_place(const char *sandbox_id, const struct sandbox_spec *spec,
                        struct placement *placement, struct error *err);

/* The handlers of CALL_SUBMIT_JOBS, CALL_CANCEL_JOB and CALL_QUEUE_DEPTH. */
void jobs_submit(struct bus_exchange *exchange, const void *request);
void jobs_cancel(struct bus_exchange *exchange, const void *request);
void jobs_report(struct bus_exchange *exchange, const void *request);
