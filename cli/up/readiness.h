/* Whether the cluster can make sandboxes yet, or can stop, asked the way a client would. */
#pragma once

#include <stddef.h>

#include "common/core/error.h"

struct readiness {
    size_t ready_workers;
    char obstacle[ERROR_MESSAGE_MAX + 1]; /* what the others wait for, as far as is known */
    bool worker_has_problem;              /* whether a worker itself named that obstacle */
};

/* `name` is one worker's, or NULL for all. It blocks for a moment, so it is for work_run. */
void readiness_ask(const char *url, const char *key, const char *name, struct readiness *readiness);

/* Has the workers' sandboxes suspended, and returns how many still run: 0 if the cluster does not
 * answer. Repeat it, since a restarted daemon forgets. It blocks likewise. */
size_t readiness_evacuate(const char *url, const char *key, const char *name);
