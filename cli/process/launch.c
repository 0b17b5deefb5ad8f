#include "launch.h"

#include <signal.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "attachment.h"
#include "capture.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "hints.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"
#include "terminal/screen.h"
#include "terminal/stdio_streams.h"

struct launch {
    const struct id *sandbox;
    const json_t *command;
    bool sandbox_is_new;
    bool has_terminal;
    bool asked_to_stop;
    struct process_state process;
    struct excerpt stdout_capture;
    struct excerpt stderr_capture;
};

static char *signal_path(const struct id *sandbox, const char *process)
{
    AUTO_FREE char *encoded = url_encode(process);
    return text_format("/v1/sandboxes/%s/processes/%s:signal", sandbox->text, encoded);
}

bool process_signal(const struct id *sandbox, const char *process, int number, struct error *err)
{
    AUTO_FREE char *path = signal_path(sandbox, process);
    json_auto_t *body = json_pack("{s:i}", "signal", number);
    struct call_options options = {.method = "POST", .path = path, .body = body, .once = true};
    json_auto_t *answer = call_wait(&options, err);
    return answer != NULL;
}

static void on_signal_answered(void *unused, json_t *answer, const struct error *err)
{
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        report_note("cannot pass the signal on (a second Ctrl-C leaves): %s", err->message);
    }
}

/* It goes in a request of its own, because the socket may be clogged with stdin. A terminal's keys
 * travel as bytes, so there a signal comes from outside and is meant for us. */
static bool forward_signal(void *context, int number)
{
    struct launch *launch = context;
    bool asks_to_stop = number == SIGINT || number == SIGTERM;
    if (!launch->process.started || launch->has_terminal ||
        (asks_to_stop && launch->asked_to_stop)) {
        return false;
    }
    launch->asked_to_stop = launch->asked_to_stop || asks_to_stop;
    AUTO_FREE char *path = signal_path(launch->sandbox, launch->process.id);
    json_auto_t *body = json_pack("{s:i}", "signal", number);
    struct call_options options = {.method = "POST", .path = path, .body = body, .once = true};
    call_start(&options, on_signal_answered, NULL);
    return true;
}

static bool take_output(void *context, int fd, struct bytes bytes)
{
    struct launch *launch = context;
    if (!report_wants_json()) {
        return output_write(fd, bytes);
    }
    excerpt_add(fd == STDOUT_FILENO ? &launch->stdout_capture : &launch->stderr_capture, bytes);
    return true;
}

static json_t *new_result(const struct launch *launch)
{
    return json_pack("{s:s, s:s}", "sandbox_id", launch->sandbox->text, "process_id",
                     launch->process.id);
}

/* Nobody is left to read the process, so it must not go on. */
static int abandon(struct launch *launch, const struct error *err)
{
    int status = report_failure(err);
    if (!launch->process.started && err->code == ERR_NO_PROGRAM) {
        const json_t *words = json_object_get(launch->command, "command");
        hint_at_missing_program(json_string_value(json_array_get(words, 0)));
        return STATUS_NO_PROGRAM;
    }
    bool was_refused = !launch->process.started && err->code != ERR_CANCELED;
    if (was_refused && launch->process.id[0] != '\0' &&
        (err->code == ERR_FORBIDDEN || err->code == ERR_INVALID || err->code == ERR_NO_PATH)) {
        return STATUS_CANNOT_RUN;
    }
    if (launch->process.id[0] != '\0' && launch->process.exit == NULL) {
        struct error ignored; /* it may have ended, or never begun */
        interrupt_dismiss();
        process_signal(launch->sandbox, launch->process.id, launch->has_terminal ? SIGHUP : SIGKILL,
                       &ignored);
    }
    return launch->asked_to_stop && err->code == ERR_CANCELED ? STATUS_SIGNAL_BASE + SIGKILL
                                                              : status;
}

/* Explains what the exit status cannot. */
static int conclude(struct launch *launch, json_t *result)
{
    json_t *exit = launch->process.exit;
    bool missed_output =
        launch->process.missed_output || json_is_true(json_object_get(exit, "output_truncated"));
    int status = (int)answer_number(exit, "exit_code");
    if (report_wants_json()) {
        bool dropped = answer_number(result, "stdout_dropped_bytes") > 0 ||
                       answer_number(result, "stderr_dropped_bytes") > 0;
        json_object_update(result, exit);
        json_object_del(result, "type");
        json_object_set_new(result, "output_truncated", json_boolean(missed_output || dropped));
        report_json(result);
        return status;
    }
    if (answer_is(exit, "status", "timed_out")) {
        report_note("the command ran past its --timeout, and was killed");
    } else if (json_is_true(json_object_get(exit, "out_of_memory"))) {
        report_note("the sandbox ran out of memory: give it more with --memory");
    }
    if (status != 0 && !launch->asked_to_stop) {
        hint_at_refusals(launch->sandbox, launch->process.id, launch->sandbox_is_new);
    }
    if (missed_output) {
        report_note("some output was lost while the connection was down");
        return status == 0 ? STATUS_WARREN_FAILED : status;
    }
    return status;
}

int launch_attached(const struct id *sandbox, const json_t *command, bool sandbox_is_new)
{
    struct launch launch = {
        .sandbox = sandbox,
        .command = command,
        .sandbox_is_new = sandbox_is_new,
        .has_terminal = json_object_get(command, "pty"),
        .stdout_capture.limit = CAPTURE_MAX,
        .stderr_capture.limit = CAPTURE_MAX,
    };
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/commands", sandbox->text);
    struct attachment_options options = {
        .path = path,
        .command = command,
        .take_output = take_output,
        .context = &launch,
    };
    struct error err;
    interrupt_catch();
    interrupt_divert(forward_signal, &launch);
    bool exited = attachment_run(&options, &launch.process, &err);
    interrupt_divert(NULL, NULL);
    bool flushed = output_flush(exited ? &err : &(struct error){0});
    screen_restore(!exited);

    json_auto_t *result = new_result(&launch);
    capture_finish(&launch.stdout_capture, "stdout", result);
    capture_finish(&launch.stderr_capture, "stderr", result);
    int status = exited && flushed ? conclude(&launch, result) : abandon(&launch, &err);
    json_decref(launch.process.exit);
    return status;
}

static bool ignore_output(void *context, int fd, struct bytes bytes)
{
    return true;
}

int launch_detached(const struct id *sandbox, const json_t *command, bool sandbox_is_new)
{
    struct launch launch = {.sandbox = sandbox, .command = command};
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/commands", sandbox->text);
    struct attachment_options options = {
        .path = path,
        .command = command,
        .until_started = true,
        .take_output = ignore_output,
    };
    struct error err;
    interrupt_catch();
    if (!attachment_run(&options, &launch.process, &err)) {
        return abandon(&launch, &err);
    }
    json_decref(launch.process.exit);
    json_auto_t *result = new_result(&launch);
    report_result(result, sandbox_is_new ? sandbox->text : launch.process.id);
    return 0;
}
