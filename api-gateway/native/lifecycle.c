/* The calls that the broker carries out as operations. */
#include <string.h>
#include <sys/param.h>

#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "native.h"
#include "spec.h"
#include "views.h"
#include "web/fields.h"
#include "web/forks.h"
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
    bool sets_timeout = order->deadline.timeout_ms != 0;
    /* Whoever narrows a policy goes on to rely on it, often without a look at the operation. */
    uint64_t unasked_ms = order->options.network.dialect != 0 ? UPDATE_WAIT_MS : WAIT_UNASKED_MS;
    order->wait_ms = sets_timeout ? UPDATE_WAIT_MS : request_preferred_wait_ms(request, unasked_ms);
    cluster_operate(order, sets_timeout ? on_timeout_set : on_accepted, request);
}

static bool read_snapshot(const json_t *body, struct action_options *options, struct error *err)
{
    const char *type = "full";
    if (!field_text(body, "name", &options->snapshot_name, err) ||
        !rules_check_snapshot_name(options->snapshot_name, err) ||
        !field_text(body, "snapshot_type", &type, err)) {
        return false;
    }
    options->disk_only = text_equal(type, "disk");
    return options->disk_only || text_equal(type, "full") ||
           error_invalid(err, "snapshot_type", "snapshot_type must be full or disk");
}

static bool read_order(struct request *request, struct operate_request *order, struct error *err)
{
    const json_t *body = request->json;
    struct action_options *options = &order->options;
    if (order->action == ACTION_CREATE) {
        return native_read_spec(request, body, &order->spec, err);
    }
    if (!request_name_sandbox(request, err)) {
        return false;
    }
    if (text_equal(request->http->method, "PATCH")) {
        return native_read_patch(request, body, order, err);
    }
    switch (order->action) {
    case ACTION_UPDATE:
        return field_require(body, "timeout", err) &&
               native_read_timeout(body, "timeout", &order->deadline.timeout_ms, err);
    case ACTION_SNAPSHOT:
        return read_snapshot(body, options, err);
    case ACTION_ROLLBACK:
        return field_text(body, "snapshot_name", &options->snapshot_name, err) &&
               rules_check_snapshot_reference(options->snapshot_name, err);
    case ACTION_FORK:
        return fork_read_children(request, &options->children, err);
    default:
        return true;
    }
}

static void operate(struct request *request, enum sandbox_action action)
{
    struct operate_request *order = REQUEST_NEW(request, struct operate_request);
    order->action = action;
    order->tenant = request->tenant;
    order->request_id = request->id;
    order->key_id = request->key->id;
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

static void handle_update(struct request *request)
{
    operate(request, ACTION_UPDATE);
}

static void handle_snapshot(struct request *request)
{
    operate(request, ACTION_SNAPSHOT);
}

static void handle_verb(struct request *request)
{
    operate(request, sandbox_action_parse(strrchr(request->route->pattern, ':') + 1));
}

const struct route native_lifecycle_routes[] = {
    {"POST", "/v1/sandboxes", .handle = handle_create},
    {"DELETE", SANDBOX_PATH, .handle = handle_delete, .body = BODY_BYTES},
    {"PATCH", SANDBOX_PATH, .handle = handle_update},
    {"POST", SANDBOX_PATH ":pause", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":resume", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":wake", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":suspend", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":restore", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":stop", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":kill", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":start", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":checkpoint", .handle = handle_verb, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":rollback", .handle = handle_verb},
    {"POST", SANDBOX_PATH ":fork", .handle = handle_verb},
    {"POST", SANDBOX_PATH ":set_timeout", .handle = handle_update},
    {"POST", SANDBOX_PATH "/snapshots", .handle = handle_snapshot},
    {0},
};
