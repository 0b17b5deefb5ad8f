/* The commands that start a process: run, exec and shell. */
#include <unistd.h>

#include "api/sandbox.h"
#include "bodies.h"
#include "command.h"
#include "policy_body.h"
#include "process/input.h"
#include "process/launch.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"
#include "terminal/screen.h"

/* Should we be killed outright. An attached command keeps its sandbox in use. */
static const char temporary_idle_timeout[] = "60s";

/* Every image knows this one, and today's terminals all speak it. */
static const char terminal_type[] = "xterm-256color";

static const char *const login_shell[] = {
    "/bin/sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l", NULL};

static const struct flag attach_flags[] = {
    {"detach", 'd', NULL, "Leave the command running, and print an id"},
    {"tty", 't', NULL, "Give the command a terminal"},
    {"interactive", 'i', NULL, "Pass on what you type (a pipe or file is passed on anyway)"},
    {0},
};

static const struct flag run_flags[] = {
    {"rm", 0, NULL, "Delete the sandbox afterwards, as happens anyway without -d"},
    {0},
};

static void add_terminal(json_t *command)
{
    struct screen_size size = screen_size();
    json_object_set_new(command, "pty",
                        json_pack("{s:i, s:i}", "cols", size.columns, "rows", size.rows));
    json_auto_t *defaults = json_pack("{s:{s:s}}", "env", "TERM", terminal_type);
    json_object_update_missing(command, defaults);
    json_object_update_missing(json_object_get(command, "env"), json_object_get(defaults, "env"));
}

static json_t *describe_command(const struct arguments *arguments, const char *const *argv,
                                bool wants_terminal, struct error *err)
{
    bool detaches = flag_given(arguments, "detach");
    if (detaches && (wants_terminal || flag_given(arguments, "rm"))) {
        error_set(err, ERR_INVALID, "--detach and --%s do not go together",
                  wants_terminal ? "tty" : "rm");
        return NULL;
    }
    json_t *command = command_body(arguments, argv, err);
    if (command == NULL || detaches) {
        return command;
    }
    if (wants_terminal || flag_given(arguments, "interactive") || input_is_redirected()) {
        json_object_set_new(command, "stdin", json_true());
    }
    if (wants_terminal) {
        add_terminal(command);
    }
    return command;
}

static int launch_in_new_sandbox(const struct arguments *arguments, const json_t *command)
{
    bool detaches = flag_given(arguments, "detach");
    struct error err;
    struct id sandbox;
    json_auto_t *body = sandbox_body(arguments, detaches ? NULL : temporary_idle_timeout, &err);
    interrupt_catch();
    if (body == NULL || !sandbox_create(body, &sandbox, &err)) {
        return report_failure(&err);
    }
    int status = detaches ? launch_detached(&sandbox, command, true)
                          : launch_attached(&sandbox, command, true);
    if (!detaches || status != 0) {
        sandbox_discard(&sandbox);
    }
    return status;
}

static int launch_in_named_sandbox(const struct arguments *arguments, const json_t *command)
{
    struct error err;
    struct id sandbox;
    if (!sandbox_find(arguments->operands[0], &sandbox, &err)) {
        return report_failure(&err);
    }
    return flag_given(arguments, "detach") ? launch_detached(&sandbox, command, false)
                                           : launch_attached(&sandbox, command, false);
}

static const char *const *operands_from(const struct arguments *arguments, size_t first)
{
    return (const char *const *)arguments->operands + first;
}

static int run(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *command = describe_command(arguments, operands_from(arguments, 0),
                                            flag_given(arguments, "tty"), &err);
    return command == NULL ? report_failure(&err) : launch_in_new_sandbox(arguments, command);
}

static int exec(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *command = describe_command(arguments, operands_from(arguments, 1),
                                            flag_given(arguments, "tty"), &err);
    return command == NULL ? report_failure(&err) : launch_in_named_sandbox(arguments, command);
}

static int shell(const struct arguments *arguments)
{
    struct error err;
    const char *const *argv =
        arguments->operand_count > 1 ? operands_from(arguments, 1) : login_shell;
    json_auto_t *command = describe_command(arguments, argv, isatty(STDIN_FILENO), &err);
    if (command == NULL) {
        return report_failure(&err);
    }
    return arguments->operand_count == 0 ? launch_in_new_sandbox(arguments, command)
                                         : launch_in_named_sandbox(arguments, command);
}

#define STATUS_HELP                                                                        \
    "Ctrl-C goes to the command, and a second one kills it. The exit status is the\n"      \
    "command's own, or else: 124 it timed out, 125 Warren failed, 126 it cannot be run,\n" \
    "127 it was not found."

const struct command_definition run_command = {
    .name = "run",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command in a new sandbox, then delete that",
    .details = "Examples:\n"
               "  warren run -- python3 -c 'print(6 * 7)'\n"
               "  warren run -m 2g --timeout 5m -- python3 - < script.py\n"
               "  warren run --allow pypi.org,files.pythonhosted.org -- pip download six\n"
               "  warren run -d --name web -- python3 -m http.server\n\n" STATUS_HELP,
    .syntax = {{sandbox_flags, rule_flags, network_flags, env_flags, process_flags, attach_flags,
                run_flags},
               .verbatim_from = 1},
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .run = run,
};

const struct command_definition exec_command = {
    .name = "exec",
    .operands = "SANDBOX [--] COMMAND [ARGUMENT...]",
    .summary = "Run a command in a sandbox",
    .details = "Examples:\n"
               "  warren exec box -- ls -l\n"
               "  warren exec -u root -w /etc box -- sh -c 'cat > motd' < motd\n\n" STATUS_HELP,
    .syntax = {{env_flags, process_flags, attach_flags}, .verbatim_from = 2},
    .operands_min = 2,
    .operands_max = ANY_NUMBER,
    .run = exec,
};

const struct command_definition shell_command = {
    .name = "shell",
    .operands = "[SANDBOX [[--] COMMAND [ARGUMENT...]]]",
    .summary = "Open a terminal in a sandbox",
    .details = "It runs bash, or sh where there is none, unless you name a command. Without a\n"
               "SANDBOX it makes one, and deletes it when you leave.",
    .syntax = {{env_flags, process_flags}, .verbatim_from = 2},
    .operands_max = ANY_NUMBER,
    .run = shell,
};
