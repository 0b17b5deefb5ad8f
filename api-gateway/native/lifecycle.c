/* The calls that the broker carries out as operations. */
#include <string.h>
#include <sys/param.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "native.h"
#include "spec.h"
#include "views.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    /* Even unasked, so that a create from the pool is finished in its first answer. */
    WAIT_UNASKED_MS = 100,
    UPDATE_WAIT_MS = 25000,
};

static void on_accepted(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct operation_record *operation = &((const struct operate_reply *)reply)->operation;
    json_t *finished = operation_is_finished(operation) ? view_operation(operation) : NULL;
    request_reply(request, 202,
                  json_pack("{s:s, s:s, s:o*}", "operation_id", operation->id, "sandbox_id",
                            operation->sandbox_id, "operation", finished));
}

static void on_timeout_set(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct operate_reply *answer = reply;
    struct error failure;
    if (err != NULL) {
        request_fail(request, err);
    } else if (!operation_is_finished(&answer->operation)) {
        request_refuse(request, ERR_TIMEOUT, "the change is still queued, as operation %s",
                       answer->operation.id);
    } else if (!failure_check(&answer->operation.failure, &failure)) {
        request_fail(request, &failure);
    } else {
        request_reply(request, 200,
                      json_pack("{s:s, s:o, s:o}", "sandbox_id", request->sandbox_id,
                                "idle_timeout",
                                view_duration(answer->operation.deadline.timeout_ms), "expires_at",
                                json_of_time(answer->sandbox.expires_at)));
    }
}

static void send_order(struct request *request)
{
    struct operate_request *order = request->state;
    if (order->action == ACTION_CREATE) {
        request->sandbox_id = idempotent_id(request, SANDBOX_ID_PREFIX);
        /* SPACE's clients, which always send a key, look for the refusal in the operation. */
        order->record_refusal = request->idempotency->has_key;
    }
    order->operation_id = idempotent_id(request, OPERATION_ID_PREFIX);
    order->sandbox_id = request->sandbox_id;
    bool is_update = order->action == ACTION_UPDATE;
    order->wait_ms =
        is_update ? UPDATE_WAIT_MS : request_preferred_wait_ms(request, WAIT_UNASKED_MS);
    cluster_operate(order, is_update ? on_timeout_set : on_accepted, request);
}

static bool read_order(struct request *request, struct operate_request *order, struct error *err)
{
    if (order->action == ACTION_CREATE) {
        return native_read_spec(request, request->json, &order->spec, err);
    }
    if (order->action == ACTION_UPDATE) {
        return request_name_sandbox(request, err) && field_require(request->json, "timeout", err) &&
               native_read_timeout(request->json, "timeout", &order->deadline.timeout_ms, err);
    }
    return request_name_sandbox(request, err);
}

static void operate(struct request *request, enum sandbox_action action)
{
    struct operate_request *order = REQUEST_NEW(request, struct operate_request);
    order->action = action;
    order->tenant = request->tenant;
    order->request_id = request->id;
    request->state = order;
    struct error err;
    if (read_order(request, order, &err)) {
        with_idempotency(request, send_order);
    } else {
        request_fail(request, &err);
    }
}

static void handle_create(struct request *request)
{
    operate(request, ACTION_CREATE);
}

static void handle_delete(struct request *request)
{
    operate(request, ACTION_DELETE);
}

static void handle_pause(struct request *request)
{
    operate(request, ACTION_PAUSE);
}

static void handle_resume(struct request *request)
{
    operate(request, ACTION_RESUME);
}

static void handle_wake(struct request *request)
{
    operate(request, ACTION_WAKE);
}

static void handle_set_timeout(struct request *request)
{
    operate(request, ACTION_UPDATE);
}

static void handle_suspend(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED,
                   "suspend is not supported: use :pause, which keeps the memory on the node");
}

const struct route native_lifecycle_routes[] = {
    {"POST", "/v1/sandboxes", .handle = handle_create},
    {"DELETE", SANDBOX_PATH, .handle = handle_delete, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":pause", .handle = handle_pause, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":resume", .handle = handle_resume, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":wake", .handle = handle_wake, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":suspend", .handle = handle_suspend, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":set_timeout", .handle = handle_set_timeout},
    {0},
};
