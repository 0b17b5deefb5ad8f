/* Runs a command, and answers with its whole result. Nobody else knows of the process, so it is
 * killed if its client leaves.
 *
 * A repeat under the same Idempotency-Key follows the first request's process. A prompt one may
 * also start it, in case that request's gateway died first: a guest runs no id twice, but remembers
 * only so many. */
#include <signal.h>

#include "capture.h"
#include "cluster/follower.h"
#include "command.h"
#include "exec_input.h"
#include "native.h"
#include "views.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    EXEC_BODY_MAX = 24 * MIB, /* 16 MiB of input in base64, and the command */
    /* For this long, a repeat may have overtaken the request that is to start the process. */
    OVERTAKING_MS = 10000,
    PROMPT_REPEAT_MS = 60000,
};

struct exec {
    struct request *request;
    struct attach_request attach;
    struct follower *follower;
    struct buffer unsent;
    struct exec_input *input;
    struct capture output;
    bool started;
    bool client_gone;
    bool missed_output;
};

static void release(void *context)
{
    AUTO_FREE struct exec *exec = context;
    exec_input_close(exec->input);
    follower_close(exec->follower);
    buffer_free(&exec->unsent);
    capture_free(&exec->output);
}

static void kill_process(const struct exec *exec)
{
    const struct signal_request order = {.process = exec->attach.process, .signal = SIGKILL};
    guest_tell(follower_guest(exec->follower), METHOD_SIGNAL, &order);
}

static void abandon_if_gone(struct exec *exec)
{
    if (exec->client_gone && exec->started) {
        kill_process(exec);
        request_abort(exec->request);
    }
}

static void on_gone(void *context)
{
    struct exec *exec = context;
    exec->client_gone = true;
    abandon_if_gone(exec);
}

static void on_input_broken(void *context, const struct error *err)
{
    struct exec *exec = context;
    kill_process(exec);
    request_fail(exec->request, err);
}

static void on_start(void *context, const struct process_info *process)
{
    struct exec *exec = context;
    exec->started = true;
    exec->request->idempotency->took_effect = true;
    if (exec->unsent.size > 0 && process->exit.status == 0) {
        const struct exec_input_options options = {
            .follower = exec->follower,
            .process_id = exec->attach.process.id,
            .idempotency = exec->request->idempotency,
            .on_broken = on_input_broken,
            .context = exec,
        };
        exec->input = exec_input_open(&options, &exec->unsent);
    }
    abandon_if_gone(exec);
}

static void on_output(void *context, const struct output_piece *piece)
{
    struct exec *exec = context;
    capture_add(&exec->output, piece->is_stderr, piece->bytes);
}

static void on_gap(void *context, uint64_t offset)
{
    struct exec *exec = context;
    exec->missed_output = true;
}

static void fail(struct request *request, const struct error *err)
{
    if (err->code != ERR_NO_PROCESS || !request->idempotency->is_repeat) {
        request_fail(request, err);
    } else if (request->idempotency->age_ms < OVERTAKING_MS) {
        request_refuse(request, ERR_BUSY, "the first request with this key is still under way");
    } else {
        request_refuse(request, ERR_CONFLICT,
                       "the sandbox has no result for the first request with this key");
    }
}

static void on_end(void *context, const struct process_exit *exit, const struct error *err)
{
    struct exec *exec = context;
    if (err != NULL) {
        fail(exec->request, err);
        return;
    }
    bool is_truncated = exec->missed_output || exit->output_truncated;
    json_t *result = json_pack("{s:s}", "process_id", exec->attach.process.id);
    view_add_exit(result, "status", exit);
    json_object_set_new(result, "output_truncated", json_boolean(is_truncated));
    capture_view_base64(&exec->output, result);
    request_reply(exec->request, 200, result);
}

static void run(struct request *request)
{
    static const struct http_handler client_handler = {.on_gone = on_gone};
    static const struct follower_handler process_handler = {
        .on_start = on_start,
        .on_output = on_output,
        .on_gap = on_gap,
        .on_end = on_end,
    };
    struct exec *exec = request->state;
    exec->attach.process.id = idempotent_id(request, PROCESS_ID_PREFIX);
    if (request->idempotency->age_ms >= PROMPT_REPEAT_MS) {
        exec->attach.command = (struct command){0};
    }
    exec->follower = follower_open(request->guest, &exec->attach, &process_handler, exec);
    http_set_handler(request->exchange, &client_handler, exec);
}

static void claim(struct request *request)
{
    with_idempotency(request, run);
}

static void handle_exec(struct request *request)
{
    struct exec *exec = NEW(struct exec);
    request_defer(request, release, exec);
    request->state = exec;
    exec->request = request;
    exec->output = capture_new(request);
    struct error err;
    if (!native_read_command(request, request->json, &exec->attach.command, &err) ||
        !field_base64(request->json, "stdin_base64", &exec->unsent, &err)) {
        request_fail(request, &err);
        return;
    }
    exec->attach.command.open_stdin = exec->unsent.size > 0;
    request->use = USE_COMMAND;
    with_guest(request, claim);
}

const struct route native_exec_routes[] = {
    {"POST", SANDBOX_PATH "/exec", .handle = handle_exec, .body_limit = EXEC_BODY_MAX},
    {0},
};
