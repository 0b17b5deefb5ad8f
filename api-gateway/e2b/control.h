/* What the control plane's handlers share. */
#pragma once

#include "web/request.h"

/* Sets request->sandbox_id from E2B's id, or fails with ERR_NO_SANDBOX. */
bool e2b_name_sandbox(struct request *request, const char *label, struct error *err);

/* A step (web/steps.h): with_sandbox for the path's {label}. */
void with_e2b_sandbox(struct request *request, step_fn next);

/* Fails the request with ERR_NOT_RUNNING unless request->sandbox is in one of `states`. */
bool e2b_require_state(struct request *request, uint64_t states);

/* Has the broker carry out `order` on request->sandbox_id, and waits for the end. Give the order
 * its action, and its spec or deadline. The reply is a `struct operate_reply`, the context is the
 * request, and an operation that failed is an error. */
void e2b_operate(struct request *request, const struct operate_request *order, reply_fn done);

/* The query's `limit`. Without one, or above `max`, it is `max`. */
bool e2b_read_limit(const struct request *request, uint64_t max, uint64_t *limit,
                    struct error *err);
