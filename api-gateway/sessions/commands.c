/* The calls that make a session for a process. It starts when a client first attaches. */
#include "admission.h"
#include "native/command.h"
#include "native/native.h"
#include "sessions.h"
#include "web/json.h"
#include "web/sse.h"

static json_t *view_command(const struct session_draft *draft)
{
    const struct session *session = draft->session;
    const struct session_record *record = session->record;
    json_t *view = json_object();
    json_object_set_new(view, "session_id", json_of_text(record->id));
    json_object_set_new(view, "process_id", json_of_text(record->id));
    json_object_set_new(view, "sandbox_id", json_of_text(record->sandbox_id));
    json_object_set_new(view, "state", json_string(session_state_name(session->state)));
    json_object_set_new(view, "attach", view_attach(draft));
    json_object_set_new(view, "created_at", json_of_time(record->created_at));
    json_object_set_new(view, "updated_at", json_of_time(session->updated_at));
    json_object_set_new(view, "expires_at", json_of_time(record->created_at + SESSION_LIFETIME_MS));
    return view;
}

static void send_command(struct request *request)
{
    request_reply(request, 201, view_command(request->state));
}

static void stream_command(struct request *request)
{
    const struct session_draft *draft = request->state;
    admit_creator(request, draft,
                  json_pack("{s:s, s:o}", "type", "command", "command", view_command(draft)));
}

static bool check_streamable(const struct request *request, const struct command *command,
                             struct error *err)
{
    uint64_t last_event_id = 0;
    if (command->terminal.columns != 0) {
        return error_invalid(err, "pty", "a command with a pty needs the WebSocket, not SSE");
    }
    return sse_last_event_id(request, &last_event_id, err);
}

static struct session_draft *draft_new(struct request *request, const struct session_kind *kind)
{
    struct session_draft *draft = REQUEST_NEW(request, struct session_draft);
    draft->kind = kind;
    return draft;
}

static void handle_command(struct request *request)
{
    struct error err;
    struct session_draft *draft = draft_new(request, &process_session_kind);
    bool streams = sse_is_wanted(request);
    if (native_read_command(request, request->json, &draft->command, &err) &&
        (!streams || check_streamable(request, &draft->command, &err))) {
        with_new_session(request, draft, streams ? stream_command : send_command);
    } else {
        request_fail(request, &err);
    }
}

static void handle_process_session(struct request *request)
{
    struct error err;
    struct session_draft *draft = draft_new(request, &process_session_kind);
    if (native_read_command(request, request->json, &draft->command, &err)) {
        with_new_session(request, draft, send_new_session);
    } else {
        request_fail(request, &err);
    }
}

static void handle_terminal_session(struct request *request)
{
    struct error err;
    struct session_draft *draft = draft_new(request, &terminal_session_kind);
    if (native_read_terminal(request, request->json, &draft->command, &err)) {
        with_new_session(request, draft, send_new_session);
    } else {
        request_fail(request, &err);
    }
}

const struct route command_routes[] = {
    {"POST", SANDBOX_PATH "/commands", .handle = handle_command},
    {"POST", SANDBOX_PATH "/process-sessions", .handle = handle_process_session},
    {"POST", SANDBOX_PATH "/terminal-sessions", .handle = handle_terminal_session},
    {0},
};
