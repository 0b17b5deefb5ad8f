/* Start and Connect: a process's events, for as long as it runs and the client listens. */
#include <inttypes.h>

#include "cluster/follower.h"
#include "cluster/rules.h"
#include "envd_views.h"
#include "processes.h"
#include "rpc.h"
#include "rpc_stream.h"
#include "web/fields.h"
#include "web/json.h"

#define KEEPALIVE "{\"event\":{\"keepalive\":{}}}"
#define BEFORE_DATA(name) "{\"event\":{\"data\":{\"" name "\":\""
#define AFTER_DATA "\"}}}"

struct output {
    struct rpc_stream response;
    struct follower *follower;
    bool starts_process;
    bool is_terminal;
};

static void on_start(void *context, const struct process_info *process)
{
    struct output *output = context;
    output->is_terminal = process->command.terminal.columns > 0;
    rpc_stream_send(&output->response, json_pack("{s:{s:{s:o}}}", "event", "start", "pid",
                                                 json_of_number(process->pid)));
}

static void on_output(void *context, const struct output_piece *piece)
{
    struct output *output = context;
    const char *before = piece->is_stderr ? BEFORE_DATA("stderr") : BEFORE_DATA("stdout");
    if (output->is_terminal) {
        before = BEFORE_DATA("pty");
    }
    if (!rpc_stream_send_base64(&output->response, before, piece->bytes, AFTER_DATA)) {
        follower_pause(output->follower);
    }
}

/* The protocol has no event for a gap, and output with a hole must not pass for whole. */
static void on_gap(void *context, uint64_t offset)
{
    struct output *output = context;
    struct error err;
    error_set(&err, ERR_BUSY, "this client fell too far behind, and missed output: connect again");
    rpc_stream_end(&output->response, &err);
}

static void on_end(void *context, const struct process_exit *exit, const struct error *err)
{
    struct output *output = context;
    struct error failure;
    if (err != NULL) {
        failure = *err;
        if (failure.code == ERR_NO_PATH) { /* the cwd; not_found would stand for the process */
            failure.code = ERR_INVALID;
        }
        rpc_stream_end(&output->response, &failure);
    } else if (exit->status == EXIT_TIMED_OUT && output->starts_process) {
        error_set(&failure, ERR_TIMEOUT, "the command was killed at its timeout of %" PRIu64 " ms",
                  output->response.timeout_ms);
        rpc_stream_end(&output->response, &failure);
    } else {
        rpc_stream_send(&output->response,
                        json_pack("{s:{s:o}}", "event", "end", envd_view_exit(exit)));
        rpc_stream_end(&output->response, NULL);
    }
}

static void on_client_drain(void *context)
{
    struct output *output = context;
    follower_resume(output->follower);
}

static void on_client_gone(void *context)
{
    struct output *output = context;
    request_abort(output->response.request);
}

/* E2B's clients never resume where they left off, so the reader's place is given up at once. */
static void release(void *follower)
{
    follower_close(follower);
}

static void follow(struct output *output, const struct attach_request *attach)
{
    static const struct follower_handler guest = {on_start, on_output, on_end, .on_gap = on_gap};
    static const struct http_handler client = {
        .on_drain = on_client_drain,
        .on_gone = on_client_gone,
    };
    struct request *request = output->response.request;
    output->follower = follower_open(request->guest, attach, &guest, output);
    request_defer(request, release, output->follower);
    http_set_handler(request->exchange, &client, output);
}

static bool read_argv(struct request *request, struct texts *argv, struct error *err)
{
    const char *program = "";
    struct texts arguments = {0};
    if (!field_text(request->json, "process.cmd", &program, err) ||
        !field_texts(request, request->json, "process.args", &arguments, err)) {
        return false;
    }
    const char **items = request_keep(request, NEW_ARRAY(const char *, arguments.count + 1));
    items[0] = program;
    for (size_t i = 0; i < arguments.count; i++) {
        items[i + 1] = arguments.items[i];
    }
    *argv = (struct texts){.items = items, .count = arguments.count + 1};
    return true;
}

static bool read_command(struct request *request, struct command *command, struct error *err)
{
    const json_t *message = request->json;
    command->open_stdin = true; /* for clients from before the field */
    return read_argv(request, &command->argv, err) &&
           field_variables(request, message, "process.envs", &command->env, err) &&
           field_text(message, "process.cwd", &command->cwd, err) &&
           field_text(message, "tag", &command->tag, err) &&
           field_bool(message, "stdin", &command->open_stdin, err) &&
           envd_read_terminal(message, &command->terminal, err) &&
           rpc_read_user(request, &command->user, err) && rules_check_command(command, err);
}

static void serve_start(struct request *request)
{
    struct output *output = REQUEST_NEW(request, struct output);
    struct id process_id = id_new(PROCESS_ID_PREFIX);
    struct attach_request attach = {.process.id = process_id.text};
    struct error err;
    if (!rpc_stream_open(&output->response, request, KEEPALIVE, &err) ||
        !read_command(request, &attach.command, &err)) {
        request_fail(request, &err);
        return;
    }
    /* The call's timeout is the process's lifetime, even once the client has left. */
    attach.command.timeout_ms = output->response.timeout_ms;
    attach.command.open_stdin |= attach.command.terminal.columns > 0;
    output->starts_process = true;
    follow(output, &attach);
}

static void serve_connect(struct request *request)
{
    struct output *output = REQUEST_NEW(request, struct output);
    struct attach_request attach = {.from_now = true};
    struct error err;
    if (!rpc_stream_open(&output->response, request, KEEPALIVE, &err) ||
        !rpc_read_selector(request->json, &attach.process, &err)) {
        request_fail(request, &err);
        return;
    }
    rpc_stream_keep_deadline(&output->response);
    follow(output, &attach);
}

const struct rpc_method process_output_methods[] = {
    {PROCESS_SERVICE "Start", serve_start, RPC_SERVER_STREAM},
    {PROCESS_SERVICE "Connect", serve_connect, RPC_SERVER_STREAM},
    {0},
};
