/* Operations: each accepted request to change a sandbox, and those who wait for it.
 *
 * The caller picks an operation's id. An unfinished one is in memory, and a finished one in Redis
 * for a day, so a repeat always finds the first. Nobody hears of one before it is saved. */
#pragma once

#include "sandboxes.h"

struct operation {
    TAILQ_ENTRY(operation) link; /* in its sandbox's queue */
    struct operation_record *record;
    struct sandbox_record *outcome;      /* the sandbox as it was left, unless it is gone */
    struct sandbox_network *old_network; /* for network/change.c */
    TAILQ_HEAD(, operation_waiter) waiters;
};

/* Completes with an operate_reply, as CALL_OPERATE does. `request` is borrowed until then. */
void operation_submit(const struct operate_request *request, reply_fn done, void *context);

/* The handler of CALL_OPERATE. */
void operations_serve(struct bus_exchange *exchange, const void *request);

/* Reads the unfinished ones from Redis, after the sandboxes. */
void operations_load(task_fn done);

/* Queues one of the broker's own. Give `wish` its action, and whatever that takes. */
void operation_queue(struct sandbox *sandbox, const struct operation_record *wish);

/* Saves a changed copy of an unfinished operation's record. */
void operation_edit(struct operation *operation, const struct operation_record *record);

/* For the driver, which has the operation first in its sandbox's queue. */
void operation_begin(struct operation *operation);

/* Takes it off the queue, and frees it once its waiters have heard. */
void operation_finish(struct operation *operation, struct sandbox *sandbox,
                      const struct error *err);
