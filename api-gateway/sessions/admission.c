#include "admission.h"

#include "attachment.h"
#include "common/core/text.h"
#include "native/frames.h"
#include "seat.h"
#include "web/claims.h"

enum {
    FIRST_FRAME_TIMEOUT_MS = 5000,
    STRANGERS_PER_ADDRESS_MAX = 64,
};

/* The WebSockets from one address that have not yet shown a token. */
static struct tally strangers;

/* One of those. It lives as long as its request. */
struct stranger {
    struct share share;
    struct timer *timer;
};

static void refuse(struct attachment *attachment, const char *frame_code, enum error_code code,
                   const char *why)
{
    struct error err;
    error_set(&err, code, "%s", why);
    attachment_fail(attachment, frame_code, &err);
}

static void on_seat_taken(void *context)
{
    struct attachment *attachment = context;
    attachment->kind = session_kind_named(attachment->session->record->kind);
    attachment->kind->open(attachment);
}

static void on_seat_lost(void *context, const struct error *err)
{
    struct attachment *attachment = context;
    if (attachment->has_begun && err->code == ERR_UNAUTHORIZED) {
        attachment_end(attachment, "revoked");
    } else {
        attachment_fail(attachment, NULL, err);
    }
}

/* After a call that held the attachment. */
static bool may_go_on(struct attachment *attachment, const struct error *err)
{
    if (!attachment_release(attachment)) {
        return false;
    }
    if (err != NULL) {
        attachment_fail(attachment, NULL, err);
    }
    return err == NULL;
}

static void on_guest(void *context, const struct guest *guest, const struct error *err)
{
    static const struct seat_handler handler = {.on_taken = on_seat_taken, .on_lost = on_seat_lost};
    struct attachment *attachment = context;
    if (!may_go_on(attachment, err)) {
        return;
    }
    attachment->guest = *guest;
    text_store(attachment->guest.request_id, sizeof(attachment->guest.request_id),
               attachment->request->id);
    const struct session_record *record = attachment->session->record;
    attachment->request->tenant = record->tenant;
    struct error refusal;
    if (!request_claim_stream(attachment->request, &refusal)) {
        attachment_fail(attachment, NULL, &refusal);
        return;
    }
    attachment->seat =
        seat_take(record->id, attachment->token.text,
                  session_kind_named(record->kind)->allows_many_clients, &handler, attachment);
}

static void on_session(void *context, const struct session *session, const struct error *err)
{
    struct attachment *attachment = context;
    if (!may_go_on(attachment, err)) {
        return;
    }
    attachment->session = session_copy(session);
    const struct session_record *record = attachment->session->record;
    const struct session_kind *kind = session_kind_named(record->kind);
    attachment->request->sandbox_id = record->sandbox_id;
    if (kind == NULL || (attachment->socket == NULL && !kind->has_events)) {
        refuse(attachment, "unsupported_session_kind", ERR_INVALID,
               "this kind of session cannot be attached this way");
        return;
    }
    attachment_hold(attachment);
    guest_find(record->tenant, record->sandbox_id, USE_ACCESS, on_guest, attachment);
}

static void check_token(struct attachment *attachment)
{
    attachment_pause_input(attachment, true);
    attachment_hold(attachment);
    session_open(request_parameter(attachment->request, "session_id"), attachment->token.text,
                 on_session, attachment);
}

void admit_creator(struct request *request, const struct session_draft *draft, json_t *first_event)
{
    json_auto_t *event = first_event;
    struct attachment *attachment = attachment_over_sse(request);
    if (attachment == NULL) {
        return;
    }
    attachment->session = session_copy(draft->session);
    attachment->token = draft->token;
    attachment->response_started = true;
    sse_start(request, 201);
    attachment_send(attachment, SSE_NO_ID, json_incref(event));
    attachment_hold(attachment);
    guest_reach(request->sandbox, USE_COMMAND, on_guest, attachment);
}

static bool check_request(const struct request *request, struct error *err)
{
    return token_check_query(request, err) &&
           session_check_id(request_parameter(request, "session_id"), err);
}

static void handle_events(struct request *request)
{
    struct error err;
    struct token token = {0};
    if (!check_request(request, &err) || !token_find(request, &token, &err)) {
        request_fail(request, &err);
        return;
    }
    if (text_is_empty(token.text)) {
        request_refuse(request, ERR_UNAUTHORIZED, "this request needs the session's attach token");
        return;
    }
    if (text_equal(request->http->method, "HEAD")) {
        request_refuse(request, ERR_BAD_METHOD, "attaching starts a process, so HEAD may not");
        return;
    }
    struct attachment *attachment = attachment_over_sse(request);
    if (attachment != NULL) {
        attachment->token = token;
        check_token(attachment);
    }
}

static void forget_stranger(void *context)
{
    struct stranger *stranger = context;
    timer_free(TAKE(stranger->timer));
    share_release(&stranger->share);
}

static void on_first_frame(struct attachment *attachment, const json_t *frame)
{
    struct error err;
    forget_stranger(attachment->request->state);
    if (!text_equal(frame_type(frame), "attach")) {
        refuse(attachment, "attach_required", ERR_UNAUTHORIZED, "the first frame must be `attach`");
    } else if (token_parse(json_string_value(json_object_get(frame, "token")), &attachment->token,
                           &err)) {
        check_token(attachment);
    } else {
        attachment_fail(attachment, "invalid_token", &err);
    }
}

static void on_no_first_frame(void *context)
{
    refuse(context, "attach_deadline_exceeded", ERR_UNAUTHORIZED, "no `attach` frame came in time");
}

static void await_first_frame(struct attachment *attachment)
{
    struct request *request = attachment->request;
    struct stranger *stranger = REQUEST_NEW(request, struct stranger);
    if (strangers.total >= claims_scarce_room() ||
        !share_grow(&stranger->share, &strangers, request->http->peer, 1,
                    STRANGERS_PER_ADDRESS_MAX)) {
        refuse(attachment, "too_many_unauthenticated_sockets", ERR_RATE_LIMITED,
               "too many sockets from this address have yet to send a token");
        return;
    }
    stranger->timer = timer_new(on_no_first_frame, attachment);
    timer_start(stranger->timer, FIRST_FRAME_TIMEOUT_MS);
    request->state = stranger;
    request_defer(request, forget_stranger, stranger);
    attachment->on_first_frame = on_first_frame;
}

/* A browser cannot read a failed handshake, so a bad token is reported on the socket. */
static void handle_attach(struct request *request)
{
    struct error err;
    if (!check_request(request, &err)) {
        request_fail(request, &err);
        return;
    }
    struct attachment *attachment = attachment_over_websocket(request);
    if (attachment == NULL) {
        return;
    }
    if (!token_find(request, &attachment->token, &err)) {
        attachment_fail(attachment, "invalid_token", &err);
    } else if (text_is_empty(attachment->token.text)) {
        await_first_frame(attachment);
    } else {
        check_token(attachment);
    }
}

const struct route attach_routes[] = {
    {"GET", "/v1/sessions/{session_id}/events", handle_events, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/v1/sessions/{session_id}/attach", handle_attach, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};
