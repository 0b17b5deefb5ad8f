/* Making, listing, reading and revoking sessions. */
#include "sessions.h"

#include "cluster/sandboxes.h"
#include "common/core/clock.h"
#include "common/core/text.h"
#include "native/native.h"
#include "native/pages.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

json_t *view_attach(const struct session_draft *draft)
{
    const struct session_kind *kind = draft->kind;
    const char *id = draft->session->record->id;
    json_t *transports = kind->is_proxied
                             ? json_pack("[s, s]", "authorization_header", "sec_websocket_protocol")
                             : json_pack("[s, s, s]", "first_frame", "sec_websocket_protocol",
                                         "authorization_header");
    json_t *view = json_object();
    json_object_set_new(
        view, "url", json_sprintf("/v1/sessions/%s/%s", id, kind->is_proxied ? "proxy" : "attach"));
    json_object_set_new(view, "events_url",
                        kind->has_events ? json_sprintf("/v1/sessions/%s/events", id)
                                         : json_null());
    json_object_set_new(view, "token", json_string(draft->token.text));
    json_object_set_new(view, "expires_at", json_of_time(clock_unix_ms() + TOKEN_LIFETIME_MS));
    json_object_set_new(view, "token_transport", transports);
    return view;
}

static json_t *view_session(const struct session *session)
{
    const struct session_record *record = session->record;
    json_t *view = json_object();
    json_object_set_new(view, "id", json_of_text(record->id));
    json_object_set_new(view, "sandbox_id", json_of_text(record->sandbox_id));
    json_object_set_new(view, "kind", json_of_text(record->kind));
    json_object_set_new(view, "state", json_string(session_state_name(session->state)));
    json_object_set_new(view, "reconnect_count",
                        json_of_number(session->attaches > 0 ? session->attaches - 1 : 0));
    json_object_set_new(view, "last_reconnect_reason", json_null());
    json_object_set_new(view, "scopes", json_pack("[s+]", record->kind, ":connect"));
    json_object_set_new(view, "target_port",
                        record->port == 0 ? json_null() : json_of_number(record->port));
    json_object_set_new(view, "target_protocol", json_of_text_or_null(record->protocol));
    json_object_set_new(view, "target_path", json_of_text_or_null(record->path));
    json_object_set_new(view, "attach", json_null());
    json_object_set_new(view, "created_at", json_of_time(record->created_at));
    json_object_set_new(view, "updated_at", json_of_time(session->updated_at));
    json_object_set_new(view, "expires_at", json_of_time(record->created_at + SESSION_LIFETIME_MS));
    return view;
}

void send_new_session(struct request *request)
{
    const struct session_draft *draft = request->state;
    json_t *view = view_session(draft->session);
    json_object_set_new(view, "attach", view_attach(draft));
    request_reply(request, 201, view);
}

static void release_session(void *session)
{
    session_free(session);
}

static void on_created(void *context, const struct session *session, const struct error *err)
{
    struct request *request = context;
    struct session_draft *draft = request->state;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    draft->session = session_copy(session);
    request_defer(request, release_session, draft->session);
    draft->next(request);
}

static void store_draft(struct request *request)
{
    struct session_draft *draft = request->state;
    draft->record.id = idempotent_id(request, draft->kind->id_prefix);
    draft->record.tenant = request->tenant;
    draft->record.sandbox_id = request->sandbox_id;
    draft->record.kind = draft->kind->name;
    draft->record.created_at = clock_unix_ms();
    draft->token = token_new();
    session_create(&draft->record, draft->command.argv.count > 0 ? &draft->command : NULL,
                   draft->token.text, on_created, request);
}

static void claim_key(struct request *request)
{
    with_idempotency(request, store_draft);
}

static void check_sandbox(struct request *request)
{
    struct error err;
    if (sandbox_wakes_for(request->sandbox, request->use)) {
        with_guest(request, claim_key);
    } else if (sandbox_check_usable(request->sandbox, &err)) {
        claim_key(request);
    } else {
        request_fail(request, &err);
    }
}

void with_new_session(struct request *request, struct session_draft *draft, step_fn next)
{
    request->state = draft;
    request->use = draft->command.argv.count > 0 ? USE_COMMAND : USE_ACCESS;
    draft->next = next;
    with_sandbox(request, check_sandbox);
}

static void on_listed(void *context, const struct session *sessions, size_t count,
                      const char *next_after, const struct error *err)
{
    struct page *page = context;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        page_add(page, view_session(&sessions[i]));
    }
    page_send(page, next_after);
}

static void list_sessions(struct request *request)
{
    struct error err;
    const char *kind = request_query(request, "kind");
    struct page *page = page_open(request, &err);
    if (page == NULL) {
        request_fail(request, &err);
    } else if (kind != NULL && session_kind_named(kind) == NULL) {
        request_refuse(request, ERR_INVALID, "there is no kind of session '%.64s'", kind);
    } else {
        session_list(request->sandbox_id, kind, page->after, page->limit, on_listed, page);
    }
}

static void handle_list(struct request *request)
{
    with_sandbox(request, list_sessions);
}

/* On failure the request has ended. */
static bool check_found(struct request *request, const struct session *session,
                        const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
        return false;
    }
    if (!text_equal(session->record->sandbox_id, request->sandbox_id)) {
        request_refuse(request, ERR_NOT_FOUND, "there is no session %s", session->record->id);
        return false;
    }
    return true;
}

static void on_session(void *context, const struct session *session, const struct error *err)
{
    if (check_found(context, session, err)) {
        request_reply(context, 200, view_session(session));
    }
}

static void on_session_to_revoke(void *context, const struct session *session,
                                 const struct error *err)
{
    if (check_found(context, session, err)) {
        session_revoke(session->record->id, on_session, context);
    }
}

static void find_session(struct request *request, session_fn done)
{
    struct error err;
    const char *id = request_parameter(request, "session_id");
    if (session_check_id(id, &err)) {
        session_get(id, done, request);
    } else {
        request_fail(request, &err);
    }
}

static void get_session(struct request *request)
{
    find_session(request, on_session);
}

static void handle_get(struct request *request)
{
    with_sandbox(request, get_session);
}

static void revoke_session(struct request *request)
{
    find_session(request, on_session_to_revoke);
}

static void handle_revoke(struct request *request)
{
    with_sandbox(request, revoke_session);
}

const struct route session_routes[] = {
    {"GET", SANDBOX_PATH "/sessions", .handle = handle_list},
    {"GET", SANDBOX_PATH "/sessions/{session_id}", .handle = handle_get},
    {"DELETE", SANDBOX_PATH "/sessions/{session_id}", .handle = handle_revoke, .body = BODY_BYTES},
    {0},
};
