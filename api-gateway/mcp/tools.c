#include "tools.h"

#include <assert.h>

#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "web/fields.h"

extern const char mcp_tools_json[];

struct tool {
    const char *name;
    tool_fn run;
};

static const struct tool tools[] = {
    {"create_sandbox", tool_create_sandbox}, {"list_sandboxes", tool_list_sandboxes},
    {"delete_sandbox", tool_delete_sandbox}, {"snapshot_sandbox", tool_snapshot_sandbox},
    {"fork_sandbox", tool_fork_sandbox},     {"expose_port", tool_expose_port},
    {"run_command", tool_run_command},       {"run_code", tool_run_code},
    {"read_file", tool_read_file},           {"write_file", tool_write_file},
    {"list_files", tool_list_files},
};

static const json_t *document(void)
{
    static json_t *parsed;
    if (parsed == NULL) {
        parsed = json_loads(mcp_tools_json, 0, NULL);
    }
    return parsed;
}

json_t *tools_descriptions(void)
{
    return json_object_get(document(), "tools");
}

const char *tools_instructions(void)
{
    return answer_text(document(), "instructions");
}

static const struct tool *find_tool(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        if (text_equal(tools[i].name, name)) {
            return &tools[i];
        }
    }
    return NULL;
}

static const json_t *schema_of(const struct tool *tool)
{
    size_t index = 0;
    const json_t *description = NULL;
    json_array_foreach(tools_descriptions(), index, description) {
        if (text_equal(answer_text(description, "name"), tool->name)) {
            break;
        }
    }
    assert(index < json_array_size(tools_descriptions()));
    return json_object_get(description, "inputSchema");
}

/* A model that invents an argument, such as a network to allow, must not believe that it held. */
static bool check_arguments(const struct tool *tool, json_t *arguments, struct error *err)
{
    const json_t *schema = schema_of(tool);
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(arguments, name, value) {
        if (json_object_get(json_object_get(schema, "properties"), name) == NULL) {
            return error_invalid(err, "arguments", "%s has no argument '%.64s'", tool->name, name);
        }
    }
    size_t index = 0;
    json_array_foreach(json_object_get(schema, "required"), index, value) {
        if (!field_require(arguments, json_string_value(value), err)) {
            return false;
        }
    }
    return true;
}

static void on_sandbox(void *context, const void *sandbox, const struct error *err)
{
    struct tool_call *call = context;
    const struct tool *tool = call->state;
    struct error absent;
    if (err != NULL && err->code != ERR_NO_SANDBOX) {
        call_fail(call, err);
    } else if (err != NULL || !scope_has_sandbox(call->scope, sandbox)) {
        error_set(&absent, ERR_NO_SANDBOX,
                  "You have no sandbox %s. It may have expired: see list_sandboxes, or make a new "
                  "one with create_sandbox.",
                  call->sandbox_id);
        call_fail(call, &absent);
    } else {
        tool->run(call);
    }
}

static bool read_sandbox_id(struct tool_call *call, struct error *err)
{
    return field_text(call->arguments, "sandbox_id", &call->sandbox_id, err) &&
           (call->sandbox_id == NULL || id_is_valid(call->sandbox_id, SANDBOX_ID_PREFIX) ||
            error_invalid(err, "sandbox_id", "sandbox_id must be an id from create_sandbox"));
}

void tools_call(struct rpc_message *message)
{
    const char *name = answer_text(message->params, "name");
    const struct tool *tool = find_tool(name);
    json_t *arguments = NULL;
    struct error err;
    if (tool == NULL) {
        mcp_refuse(message, RPC_INVALID_PARAMS, "there is no tool '%.64s'", name);
        return;
    }
    if (!field_object(message->params, "arguments", &arguments, &err)) {
        mcp_refuse(message, RPC_INVALID_PARAMS, "%s", err.message);
        return;
    }
    struct tool_call *call = call_new(message, message->request->state, arguments);
    if (!check_arguments(tool, arguments, &err) || !read_sandbox_id(call, &err)) {
        call_fail(call, &err);
    } else if (call->sandbox_id == NULL) {
        tool->run(call);
    } else {
        call->state = (void *)tool;
        sandbox_get(call->request->tenant, call->sandbox_id, on_sandbox, call);
    }
}
