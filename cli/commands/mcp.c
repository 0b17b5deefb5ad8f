/* `warren mcp`: the tools of the server's /mcp, for a client that speaks over stdin and stdout. */
#include "bodies.h"
#include "command.h"
#include "common/core/memory.h"
#include "mcp/bridge.h"
#include "policy_body.h"
#include "terminal/report.h"

static int serve(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *body = sandbox_body(arguments, NULL, &err);
    if (body == NULL) {
        return report_failure(&err);
    }
    if (!flag_given(arguments, "template")) {
        json_object_del(body, "template"); /* the server has another default for models */
    }
    AUTO_FREE char *settings = json_dumps(body, JSON_COMPACT | JSON_ENSURE_ASCII);
    const char *path = flag_given(arguments, "public-ports") ? "/mcp?ports=public" : "/mcp";
    return mcp_bridge_run(path, settings, &err) ? 0 : report_failure(&err);
}

static const struct flag mcp_flags[] = {
    {"public-ports", 0, NULL, "Ports that the model exposes need no token"},
    {0},
};

const struct command_definition mcp_command = {
    .name = "mcp",
    .summary = "Give a model sandboxes, as an MCP server on stdin and stdout",
    .details = "The flags describe every sandbox that the model makes, and it cannot change them.\n"
               "Here the template is by default code-interpreter-v1, and the idle timeout 1h.",
    .syntax = {{sandbox_flags, rule_flags, network_flags, env_flags, mcp_flags}},
    .run = serve,
};
