#include "errors.h"

#include "rpc.h"
#include "rpc_stream.h"
#include "target.h"
#include "web/idempotency.h"
#include "web/json.h"

struct rpc_code {
    const char *name;
    int status;
};

static json_t *plain_error(int status, const char *message)
{
    return json_pack("{s:i, s:o}", "code", status, "message", json_of_text(message));
}

/* To E2B's clients, a sandbox that does not run cannot be told from one that does not exist. */
static bool means_not_running(const struct error *err)
{
    return err->code == ERR_NO_SANDBOX || err->code == ERR_NOT_RUNNING;
}

/* ---- The control plane ---- */

void e2b_send_control_error(struct request *request, const struct error *err)
{
    int status = means_not_running(err) ? 404 : error_kind_of(err->code)->http_status;
    const struct idempotency *idempotency = request->idempotency;
    if (idempotency != NULL && !idempotency->has_key && error_outcome_unknown(err)) {
        status = 500; /* after a 503, clients would make a second sandbox */
    }
    json_t *body = plain_error(status, err->message);
    if (err->code == ERR_KEY_REUSED) {
        json_object_set_new(body, "error_code", json_string("idempotency_request_mismatch"));
    }
    request_reply(request, status, body);
}

/* ---- The proxy ---- */

void e2b_send_proxy_error(struct request *request, const struct error *err)
{
    struct e2b_target target = e2b_target_of(request->http);
    json_t *body = NULL;
    if (means_not_running(err)) {
        body = plain_error(502, "The sandbox was not found");
        json_object_set_new(body, "reason", json_of_text(err->message));
    } else if (err->code == ERR_PORT_CLOSED) {
        body = plain_error(502, "The sandbox is running but port is not open");
        json_object_set_new(body, "port", json_integer(target.port));
    } else {
        int status = error_outcome_unknown(err) ? 502 : error_kind_of(err->code)->http_status;
        body = plain_error(status, err->message);
    }
    json_object_set_new(body, "sandboxId", json_of_text(target.label));
    request_reply(request, (int)json_integer_value(json_object_get(body, "code")), body);
}

/* ---- envd ---- */

static struct rpc_code rpc_code_of(enum error_code code)
{
    switch (code) {
    case ERR_INVALID:
    case ERR_TOO_LARGE:
    case ERR_NO_PROGRAM:
        return (struct rpc_code){"invalid_argument", 400};
    case ERR_CONFLICT:
    case ERR_PRECONDITION:
        return (struct rpc_code){"failed_precondition", 400};
    case ERR_UNAUTHORIZED:
    case ERR_NO_USER:
        return (struct rpc_code){"unauthenticated", 401};
    case ERR_FORBIDDEN:
        return (struct rpc_code){"permission_denied", 403};
    case ERR_NOT_FOUND:
    case ERR_NO_PROCESS:
    case ERR_NO_PATH:
        return (struct rpc_code){"not_found", 404};
    case ERR_BAD_METHOD:
        return (struct rpc_code){"unimplemented", 405};
    case ERR_EXISTS:
        return (struct rpc_code){"already_exists", 409};
    case ERR_BUSY:
        return (struct rpc_code){"aborted", 409};
    case ERR_BAD_MEDIA_TYPE:
        return (struct rpc_code){"unimplemented", 415};
    case ERR_DISK_FULL:
    case ERR_QUOTA:
    case ERR_RATE_LIMITED:
        return (struct rpc_code){"resource_exhausted", 429};
    case ERR_UNSUPPORTED:
        return (struct rpc_code){"unimplemented", 501};
    case ERR_NO_SANDBOX:
    case ERR_NOT_RUNNING:
    case ERR_UNAVAILABLE:
    case ERR_NOT_READY:
    case ERR_DISCONNECTED:
        return (struct rpc_code){"unavailable", 503};
    case ERR_TIMEOUT:
        return (struct rpc_code){"deadline_exceeded", 504};
    default:
        return (struct rpc_code){"internal", 500};
    }
}

json_t *rpc_error_json(const struct error *err)
{
    return json_pack("{s:s, s:o}", "code", rpc_code_of(err->code).name, "message",
                     json_of_text(err->message));
}

static int plain_status_of(const struct error *err)
{
    switch (err->code) {
    case ERR_NO_USER:
        return 401;
    case ERR_DISK_FULL:
        return 507;
    default:
        return error_outcome_unknown(err) ? 502 : error_kind_of(err->code)->http_status;
    }
}

void e2b_send_envd_error(struct request *request, const struct error *err)
{
    /* These come before the call proper, and so have a status of their own even on a stream. */
    bool is_at_the_door = err->code == ERR_UNAUTHORIZED || err->code == ERR_BAD_MEDIA_TYPE ||
                          err->code == ERR_BAD_METHOD;
    if (means_not_running(err)) {
        e2b_send_proxy_error(request, err);
    } else if (!rpc_is_call(request->http)) {
        int status = plain_status_of(err);
        request_reply(request, status, plain_error(status, err->message));
    } else if (rpc_is_stream(request->http) && !is_at_the_door) {
        rpc_stream_refuse(request, err);
    } else {
        request_reply(request, rpc_code_of(err->code).status, rpc_error_json(err));
    }
}
