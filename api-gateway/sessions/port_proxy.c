/* Proxies HTTP to a port session's port. Any number of requests may use one session at a time. */
#include <string.h>

#include "common/core/text.h"
#include "ports/proxy.h"
#include "sessions.h"
#include "web/steps.h"

enum {
    /* A long response or a WebSocket ends this soon after its session is revoked. */
    RECHECK_MS = 3000,
};

/* It outlives its request for as long as the store holds a pointer to it. */
struct passage {
    struct request *request; /* NULL once that has ended */
    struct token token;
    struct proxy_options options;
    struct timer *timer;
    bool is_asking;
};

static void release(void *context)
{
    struct passage *passage = context;
    timer_free(passage->timer);
    passage->request = NULL;
    if (!passage->is_asking) {
        free(passage);
    }
}

static void on_rechecked(void *context, const struct session *session, const struct error *err)
{
    struct passage *passage = context;
    passage->is_asking = false;
    if (passage->request == NULL) {
        free(passage);
    } else if (err != NULL && !error_kind_of(err->code)->retryable) {
        request_abort(passage->request);
    } else {
        timer_start(passage->timer, RECHECK_MS);
    }
}

static void recheck(void *context)
{
    struct passage *passage = context;
    passage->is_asking = true;
    session_open(request_parameter(passage->request, "session_id"), passage->token.text,
                 on_rechecked, passage);
}

static void forward(struct request *request)
{
    struct passage *passage = request->state;
    passage->timer = timer_new(recheck, passage);
    timer_start(passage->timer, RECHECK_MS);
    proxy_forward(request, &passage->options);
}

static void on_session(void *context, const struct session *session, const struct error *err)
{
    struct request *request = context;
    struct passage *passage = request->state;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct session_record *record = session->record;
    if (!text_equal(record->kind, port_session_kind.name) ||
        !text_equal(record->protocol, "http")) {
        request_refuse(request, ERR_INVALID, "only an http port session has a proxy: use /attach");
        return;
    }
    const char *rest = request_parameter(request, "rest");
    passage->options = (struct proxy_options){
        .port = (uint16_t)record->port,
        .path = request_keep(request, text_format("/%s", rest == NULL ? "" : rest)),
        /* Development servers turn away any other name than their own. */
        .host = request_keep(request, text_format("localhost:%u", (unsigned)record->port)),
        .shares_api_origin = true,
        .has_access = true,
        .secret = passage->token.text,
    };
    request->tenant = request_keep(request, text_copy(record->tenant));
    request->sandbox_id = request_keep(request, text_copy(record->sandbox_id));
    with_guest(request, forward);
}

/* A `token` in the query is the application's own business, unless it is one of ours. */
static bool check_query(const struct request *request, struct error *err)
{
    return strstr(request->http->query, "=" TOKEN_PREFIX) == NULL ||
           token_check_query(request, err);
}

static void handle_proxy(struct request *request)
{
    struct passage *passage = NEW(struct passage);
    passage->request = request;
    request->state = passage;
    request_defer(request, release, passage);

    const char *session_id = request_parameter(request, "session_id");
    struct error err;
    if (!check_query(request, &err) || !session_check_id(session_id, &err) ||
        !token_find(request, &passage->token, &err)) {
        request_fail(request, &err);
    } else if (text_is_empty(passage->token.text)) {
        request_refuse(request, ERR_UNAUTHORIZED, "this request needs the session's attach token");
    } else {
        session_open(session_id, passage->token.text, on_session, request);
    }
}

const struct route port_proxy_routes[] = {
    {"*", "/v1/sessions/{session_id}/proxy", handle_proxy, ACCESS_OPEN, .body = BODY_STREAMED},
    {"*", "/v1/sessions/{session_id}/proxy/{rest...}", handle_proxy, ACCESS_OPEN,
     .body = BODY_STREAMED},
    {0},
};
