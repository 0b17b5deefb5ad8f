/* The tools that make, copy and end sandboxes, and open their ports. */
#include <inttypes.h>

#include "common/core/text.h"
#include "tools.h"
#include "web/fields.h"

enum {
    LIST_MAX = 100,
};

static void tell_created(struct tool_call *call)
{
    buffer_printf(&call->text, "sandbox_id: %s\n", answer_text(call->answer, "target_id"));
    call_finish(call);
}

void tool_create_sandbox(struct tool_call *call)
{
    const char *snapshot = NULL;
    struct error err;
    if (!field_text(call->arguments, "snapshot", &snapshot, &err)) {
        call_fail(call, &err);
        return;
    }
    if (!text_is_empty(snapshot) && !scope_has_snapshot(call->scope, snapshot)) {
        error_invalid(&err, "snapshot", "snapshot must be a name from snapshot_sandbox");
        call_fail(call, &err);
        return;
    }
    json_t *body = json_copy(call->scope->create_body);
    if (!text_is_empty(snapshot)) {
        json_object_set_new(body, "template", json_string(snapshot));
    }
    call_operate(call, "POST", "/v1/sandboxes", body, tell_created);
}

static void tell_sandboxes(struct tool_call *call)
{
    size_t index = 0;
    const json_t *sandbox = NULL;
    json_array_foreach(field_get(call->answer, "data"), index, sandbox) {
        buffer_printf(&call->text, "%s  %s  created %s\n", answer_text(sandbox, "id"),
                      answer_text(sandbox, "state"), answer_text(sandbox, "created_at"));
    }
    if (field_get(call->answer, "next_cursor") != NULL) {
        buffer_append_text(&call->text, "[Older ones may be left out.]\n");
    } else if (index == 0) {
        buffer_append_text(&call->text, "You have no sandboxes.\n");
    }
    call_finish(call);
}

void tool_list_sandboxes(struct tool_call *call)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes?limit=%d&metadata.%s=%s", LIST_MAX,
                                       SCOPE_METADATA_KEY, call->scope->mark);
    call_api(call, "GET", path, NULL, tell_sandboxes);
}

static void tell_deleted(struct tool_call *call)
{
    buffer_printf(&call->text, "Deleted %s.\n", call->sandbox_id);
    call_finish(call);
}

void tool_delete_sandbox(struct tool_call *call)
{
    call_operate(call, "DELETE", "", NULL, tell_deleted);
}

static void tell_snapshot(struct tool_call *call)
{
    buffer_printf(&call->text, "snapshot: %s\n", (const char *)call->state);
    call_finish(call);
}

void tool_snapshot_sandbox(struct tool_call *call)
{
    char *name = request_keep(call->request, scope_name_snapshot(call->scope));
    call->state = name;
    call_operate(call, "POST", "/snapshots", json_pack("{s:s}", "name", name), tell_snapshot);
}

static void tell_children(struct tool_call *call)
{
    size_t index = 0;
    const json_t *child = NULL;
    json_array_foreach(field_get(call->answer, "result.results"), index, child) {
        if (field_get(child, "error") == NULL) {
            buffer_printf(&call->text, "sandbox_id: %s\n", answer_text(child, "sandbox_id"));
        } else {
            buffer_printf(&call->text, "One copy failed: %s\n",
                          answer_text(child, "error.message"));
        }
    }
    call_finish(call);
}

void tool_fork_sandbox(struct tool_call *call)
{
    json_t *body = json_pack("{s:O*}", "count", field_get(call->arguments, "count"));
    call_operate(call, "POST", ":fork", body, tell_children);
}

static void tell_exposure(struct tool_call *call)
{
    buffer_printf(&call->text, "url: %s\n", answer_text(call->answer, "exposure.url"));
    if (!call->scope->public_ports) {
        buffer_printf(&call->text, "Requests need the header `Warren-Port-Token: %s`.\n",
                      answer_text(call->answer, "exposure.token"));
    }
    call_finish(call);
}

void tool_expose_port(struct tool_call *call)
{
    uint64_t port = 0;
    struct error err;
    if (!field_number(call->arguments, "port", 1, UINT16_MAX, &port, &err)) {
        call_fail(call, &err);
        return;
    }
    AUTO_FREE char *path = text_format("/ports/%" PRIu64 "/open", port);
    const char *visibility = call->scope->public_ports ? "public" : "private";
    call_api(call, "POST", path, json_pack("{s:s}", "visibility", visibility), tell_exposure);
}
