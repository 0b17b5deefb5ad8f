/* The calls that change a sandbox. The routes under /v2 differ only in their defaults. */
#include "control.h"
#include "e2b.h"
#include "network.h"
#include "spec.h"
#include "views.h"
#include "web/fields.h"
#include "web/idempotency.h"

enum {
    TIMEOUT_DEFAULT_MS = 300000,
    FIRST_GENERATION_TIMEOUT_MS = 15000,
};

static void reply_empty(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply_empty(context, 204);
    }
}

/* ---- Create ---- */

static void on_created(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct operate_reply *answer = reply;
    if (err != NULL) {
        request_fail(request, err);
    } else if (answer->sandbox.state == 0) {
        request->idempotency->took_effect = true;
        request_refuse(request, ERR_CONFLICT, "the sandbox that this request made has ended since");
    } else {
        request_reply(request, 201, e2b_view_connection(request, &answer->sandbox));
    }
}

static void send_create(struct request *request)
{
    struct operate_request *order = request->state;
    request->sandbox_id = idempotent_id(request, SANDBOX_ID_PREFIX);
    e2b_add_variables(request, request->sandbox_id, &order->spec);
    e2b_operate(request, order, on_created);
}

static void create(struct request *request, uint64_t default_timeout_ms)
{
    struct operate_request *order = REQUEST_NEW(request, struct operate_request);
    order->action = ACTION_CREATE;
    order->spec.deadline.timeout_ms = default_timeout_ms;
    request->state = order;
    struct error err;
    if (e2b_read_spec(request, &order->spec, &err)) {
        with_idempotency(request, send_create);
    } else {
        request_fail(request, &err);
    }
}

static void handle_create(struct request *request)
{
    create(request, FIRST_GENERATION_TIMEOUT_MS);
}

static void handle_create_v2(struct request *request)
{
    create(request, TIMEOUT_DEFAULT_MS);
}

/* ---- Kill ---- */

static void on_killed(void *context, const void *reply, const struct error *err)
{
    const struct operate_reply *answer = reply;
    if (err == NULL && answer->operation.already_done) {
        request_refuse(context, ERR_NO_SANDBOX, "the sandbox has already been killed");
    } else {
        reply_empty(context, reply, err);
    }
}

static void send_kill(struct request *request)
{
    e2b_operate(request, &(struct operate_request){.action = ACTION_DELETE}, on_killed);
}

static void handle_kill(struct request *request)
{
    with_e2b_sandbox(request, send_kill);
}

/* ---- Pause ---- */

static void on_paused(void *context, const void *reply, const struct error *err)
{
    const struct operate_reply *answer = reply;
    if (err == NULL && answer->operation.already_done) {
        request_refuse(context, ERR_CONFLICT, "the sandbox is already paused");
    } else {
        reply_empty(context, reply, err);
    }
}

static void send_pause(struct request *request)
{
    struct error err;
    bool disk_only = false;
    if (!e2b_read_disk_only(request->json, "memory", &disk_only, &err)) {
        request_fail(request, &err);
    } else if (e2b_state_is(request->sandbox, E2B_AT_REST)) {
        request_refuse(request, ERR_CONFLICT, "the sandbox is already paused");
    } else {
        struct operate_request order = {.action = disk_only ? ACTION_STOP : ACTION_SUSPEND};
        e2b_operate(request, &order, on_paused);
    }
}

static void handle_pause(struct request *request)
{
    with_e2b_sandbox(request, send_pause);
}

/* ---- Connect and resume ---- */

static void on_woken(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    int status = e2b_state_is(request->sandbox, E2B_PAUSED) ? 201 : 200;
    request_reply(request, status, e2b_view_connection(request, request->sandbox));
}

static void on_stopped(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
    } else {
        e2b_operate(request, request->state, on_woken);
    }
}

/* The broker takes one sandbox's operations in turn, so callers that race all succeed. */
static void wake(struct request *request, uint64_t default_timeout_ms)
{
    struct operate_request *order = REQUEST_NEW(request, struct operate_request);
    order->deadline =
        (struct deadline_change){.timeout_ms = default_timeout_ms, .only_extend = true};
    request->state = order;
    bool disk_only = false;
    struct error err;
    if (!e2b_read_disk_only(request->json, "memory", &disk_only, &err) ||
        !e2b_read_timeout(request->json, "timeout", &order->deadline.timeout_ms, &err)) {
        request_fail(request, &err);
    } else if (disk_only && e2b_state_is(request->sandbox, E2B_AT_REST)) {
        order->action = ACTION_START;
        e2b_operate(request, &(struct operate_request){.action = ACTION_STOP}, on_stopped);
    } else {
        order->action = e2b_state_is(request->sandbox, E2B_DISK_ONLY) ? ACTION_START : ACTION_WAKE;
        e2b_operate(request, order, on_woken);
    }
}

static void send_connect(struct request *request)
{
    wake(request, TIMEOUT_DEFAULT_MS);
}

static void handle_connect(struct request *request)
{
    with_e2b_sandbox(request, send_connect);
}

static void send_resume(struct request *request)
{
    const json_t *auto_pause = field_get(request->json, "autoPause");
    if (e2b_state_is(request->sandbox, E2B_RUNNING)) {
        request_refuse(request, ERR_CONFLICT, "the sandbox is already running");
    } else if (auto_pause != NULL &&
               json_is_true(auto_pause) != request->sandbox->spec.deadline.pause) {
        request_refuse(request, ERR_UNSUPPORTED, "autoPause cannot be changed after the create");
    } else {
        wake(request, FIRST_GENERATION_TIMEOUT_MS);
    }
}

static void handle_resume(struct request *request)
{
    with_e2b_sandbox(request, send_resume);
}

/* ---- Deadlines ---- */

static void move_deadline(struct request *request, const char *field, struct deadline_change change)
{
    struct operate_request order = {.action = ACTION_UPDATE, .deadline = change};
    struct error err;
    bool has_default = change.timeout_ms > 0;
    if (!(has_default || field_require(request->json, field, &err)) ||
        !e2b_read_timeout(request->json, field, &order.deadline.timeout_ms, &err)) {
        request_fail(request, &err);
    } else if (e2b_require_state(request, E2B_RUNNING)) {
        e2b_operate(request, &order, reply_empty);
    }
}

static void send_timeout(struct request *request)
{
    move_deadline(request, "timeout", (struct deadline_change){0});
}

static void handle_timeout(struct request *request)
{
    with_e2b_sandbox(request, send_timeout);
}

static void send_refresh(struct request *request)
{
    move_deadline(
        request, "duration",
        (struct deadline_change){.timeout_ms = FIRST_GENERATION_TIMEOUT_MS, .only_extend = true});
}

static void handle_refresh(struct request *request)
{
    with_e2b_sandbox(request, send_refresh);
}

/* ---- Network ---- */

static void send_network(struct request *request)
{
    struct operate_request order = {.action = ACTION_UPDATE};
    struct error err;
    if (e2b_read_network_change(request, &order.options.network, &err)) {
        e2b_operate(request, &order, reply_empty);
    } else {
        request_fail(request, &err);
    }
}

static void handle_network(struct request *request)
{
    with_e2b_sandbox(request, send_network);
}

const struct route e2b_lifecycle_routes[] = {
    {"POST", "/sandboxes", .handle = handle_create},
    {"POST", "/v2/sandboxes", .handle = handle_create_v2},
    {"DELETE", E2B_SANDBOX_PATH, .handle = handle_kill, .body = BODY_BYTES},
    {"POST", E2B_SANDBOX_PATH "/pause", .handle = handle_pause},
    {"POST", E2B_SANDBOX_PATH "/connect", .handle = handle_connect},
    {"POST", "/v2" E2B_SANDBOX_PATH "/connect", .handle = handle_connect},
    {"POST", E2B_SANDBOX_PATH "/resume", .handle = handle_resume},
    {"POST", E2B_SANDBOX_PATH "/timeout", .handle = handle_timeout},
    {"PUT", E2B_SANDBOX_PATH "/network", .handle = handle_network},
    {"POST", E2B_SANDBOX_PATH "/refreshes", .handle = handle_refresh},
    {0},
};
