/* Sees a running job through: waits for its sandbox, has the worker run it, and takes the outcome.
 * Only the job's current attempt is heard, so it gets exactly one result. */
#pragma once

#include "common/host/id.h"
#include "job.h"

/* Begins once the job is saved as running. A new broker does the same for those that it loads. */
void attempt_follow(struct job *job);

/* Stops following, gives the host's share back, and deletes the sandbox. */
void attempt_drop(struct job *job);

/* The id of the operation that creates an attempt's sandbox. */
struct id attempt_operation_id(const char *sandbox_id);

/* Deletes the sandboxes of attempts that an earlier broker ended. */
void attempts_sweep(void);
