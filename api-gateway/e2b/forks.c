/* A fork answers with how to reach each child, or why it failed. */
#include "web/forks.h"
#include "control.h"
#include "e2b.h"
#include "spec.h"
#include "views.h"
#include "web/idempotency.h"
#include "web/json.h"

enum {
    FORK_TIMEOUT_DEFAULT_MS = 15000,
};

struct brood {
    struct request *request;
    const struct fork_child_list *children;
    json_t *results;
};

static void add_failure(struct brood *brood, const struct error *err)
{
    json_array_append_new(brood->results, json_pack("{s:{s:i, s:o}}", "error", "code",
                                                    error_kind_of(err->code)->http_status,
                                                    "message", json_of_text(err->message)));
}

static void describe_next_child(struct brood *brood);

static void on_child(void *context, const void *reply, const struct error *err)
{
    struct brood *brood = context;
    if (err != NULL) {
        add_failure(brood, err);
    } else {
        json_array_append_new(
            brood->results,
            json_pack("{s:o}", "sandbox", e2b_view_connection(brood->request, reply)));
    }
    describe_next_child(brood);
}

static void describe_next_child(struct brood *brood)
{
    while (json_array_size(brood->results) < brood->children->count) {
        const struct fork_child *child = &brood->children->items[json_array_size(brood->results)];
        struct error err;
        if (failure_check(&child->failure, &err)) {
            sandbox_get(brood->request->tenant, child->sandbox_id, on_child, brood);
            return;
        }
        add_failure(brood, &err);
    }
    request_reply(brood->request, 201, json_incref(brood->results));
}

static void on_forked(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct operate_reply *answer = request_keep(request, MESSAGE_COPY(operate_reply, reply));
    struct brood *brood = REQUEST_NEW(request, struct brood);
    *brood = (struct brood){request, &answer->operation.options.children,
                            request_keep_json(request, json_array())};
    describe_next_child(brood);
}

static void send_fork(struct request *request)
{
    e2b_operate(request, request->state, on_forked);
}

static void read_fork(struct request *request)
{
    struct operate_request *order = REQUEST_NEW(request, struct operate_request);
    order->action = ACTION_FORK;
    order->options.child_timeout_ms = FORK_TIMEOUT_DEFAULT_MS;
    request->state = order;
    struct error err;
    if (!fork_read_children(request, &order->options.children, &err) ||
        !e2b_read_timeout(request->json, "timeout", &order->options.child_timeout_ms, &err)) {
        request_fail(request, &err);
    } else if (e2b_state_is(request->sandbox, E2B_PAUSED)) {
        request_refuse(request, ERR_CONFLICT, "the sandbox is paused: connect to it first");
    } else {
        with_idempotency(request, send_fork);
    }
}

static void handle_fork(struct request *request)
{
    with_e2b_sandbox(request, read_fork);
}

const struct route e2b_fork_routes[] = {
    {"POST", E2B_SANDBOX_PATH "/fork", .handle = handle_fork},
    {0},
};
