#include "control.h"

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "e2b.h"
#include "errors.h"
#include "ports/names.h"
#include "views.h"
#include "web/idempotency.h"
#include "web/steps.h"

enum {
    /* A shape's first sandbox boots, which takes minutes on a busy host under emulation. */
    OPERATION_WAIT_MS = 300000,
};

struct pending_order {
    struct request *request;
    reply_fn done;
};

bool e2b_name_sandbox(struct request *request, const char *label, struct error *err)
{
    struct id *sandbox_id = REQUEST_NEW(request, struct id);
    if (!sandbox_id_of_label(label, sandbox_id)) {
        return error_set(err, ERR_NO_SANDBOX, "there is no sandbox %.64s", label);
    }
    request->sandbox_id = sandbox_id->text;
    return true;
}

void with_e2b_sandbox(struct request *request, step_fn next)
{
    struct error err;
    if (e2b_name_sandbox(request, request_parameter(request, "label"), &err)) {
        with_sandbox(request, next);
    } else {
        request_fail(request, &err);
    }
}

bool e2b_require_state(struct request *request, uint64_t states)
{
    const struct sandbox_record *sandbox = request->sandbox;
    if (e2b_state_is(sandbox, states)) {
        return true;
    }
    request_refuse(request, ERR_NOT_RUNNING, "sandbox %s is %s%s%s",
                   sandbox_label(sandbox->id).text, sandbox_state_name(sandbox->state),
                   text_is_empty(sandbox->end_message) ? "" : ": ", sandbox->end_message);
    return false;
}

static bool check_succeeded(const struct operation_record *operation, struct error *err)
{
    if (!operation_is_finished(operation)) {
        return error_set(err, ERR_TIMEOUT, "the %s has not finished yet: see operation %s",
                         sandbox_action_name(operation->action), operation->id);
    }
    if (failure_check(&operation->failure, err)) {
        return true;
    }
    bool has_ended =
        operation->sandbox_state == STATE_DELETED || operation->sandbox_state == STATE_FAILED;
    if (has_ended && operation->action != ACTION_CREATE && operation->action != ACTION_DELETE) {
        err->code = ERR_NO_SANDBOX;
    }
    return false;
}

static void on_operated(void *context, const void *reply, const struct error *err)
{
    const struct pending_order *pending = context;
    const struct operate_reply *answer = reply;
    struct error failure;
    if (err == NULL && !check_succeeded(&answer->operation, &failure)) {
        err = &failure;
    }
    pending->done(pending->request, err == NULL ? reply : NULL, err);
}

void e2b_operate(struct request *request, const struct operate_request *order, reply_fn done)
{
    struct id fresh = id_new(OPERATION_ID_PREFIX);
    struct operate_request whole = *order;
    whole.operation_id =
        request->idempotency != NULL ? idempotent_id(request, OPERATION_ID_PREFIX) : fresh.text;
    whole.sandbox_id = request->sandbox_id;
    whole.tenant = request->tenant;
    whole.request_id = request->id;
    whole.key_id = request->key->id;
    whole.wait_ms = OPERATION_WAIT_MS;
    struct pending_order *pending = REQUEST_NEW(request, struct pending_order);
    *pending = (struct pending_order){request, done};
    cluster_operate(&whole, on_operated, pending);
}

bool e2b_read_limit(const struct request *request, uint64_t max, uint64_t *limit, struct error *err)
{
    uint64_t asked = 0;
    bool is_read = request_query_number(request, "limit", INT32_MAX, &asked, err);
    *limit = asked == 0 || asked > max ? max : asked;
    return is_read;
}

static const char *find_key(const struct http_request *http)
{
    const char *key = http_header(http, "x-api-key");
    return key != NULL ? key : bearer_token(http);
}

/* Metrics come first, since /sandboxes/metrics would also pass for a sandbox. */
static const struct route *const tables[] = {
    e2b_metric_routes,     e2b_lifecycle_routes, e2b_listing_routes,  e2b_log_routes,
    e2b_snapshot_routes,   e2b_fork_routes,      e2b_template_routes, e2b_build_routes,
    e2b_build_file_routes, e2b_secret_routes,    e2b_refused_routes,  NULL,
};

const struct surface e2b_control_surface = {
    .tables = tables,
    .find_key = find_key,
    .send_error = e2b_send_control_error,
};
