/* The commands about processes that are already there: ps, kill and logs. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "api/sandbox.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/http/url.h"
#include "process/attachment.h"
#include "process/launch.h"
#include "syntax/values.h"
#include "terminal/report.h"
#include "terminal/stdio_streams.h"
#include "terminal/table.h"

static const char id_prefix[] = "proc_";

static json_t *list_running(const struct id *sandbox, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/processes?", sandbox->text);
    return call_list(path, err);
}

/* `reference` is an id, or else a running process's pid or the start of its id. */
static char *find_process(const struct id *sandbox, const char *reference, struct error *err)
{
    if (id_is_valid(reference, id_prefix)) {
        return text_copy(reference);
    }
    json_auto_t *processes = list_running(sandbox, err);
    if (processes == NULL) {
        return NULL;
    }
    uint64_t pid = 0;
    bool is_pid = text_to_number(reference, INT32_MAX, &pid);
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(processes) && !text_is_empty(reference); i++) {
        const json_t *process = json_array_get(processes, i);
        const char *id = answer_text(process, "process_id");
        if (is_pid ? answer_number(process, "pid") == (int64_t)pid
                   : text_after(id, reference) != NULL) {
            found = id;
            count++;
        }
    }
    if (count != 1) {
        error_set(err, count == 0 ? ERR_NOT_FOUND : ERR_CONFLICT,
                  "%s running process fits `%s`: `warren ps` lists them",
                  count == 0 ? "no" : "more than one", reference);
        return NULL;
    }
    return text_copy(found);
}

static void print_table(const json_t *processes)
{
    static const char *const headings[] = {"ID", "PID", "USER", "COMMAND", NULL};
    struct table *table = table_new(headings);
    size_t index = 0;
    const json_t *process = NULL;
    json_array_foreach(processes, index, process) {
        AUTO_BUFFER line = {0};
        answer_join(process, "command", " ", &line);
        table_add(table, "%s", answer_text(process, "process_id"));
        table_add(table, "%" PRId64, answer_number(process, "pid"));
        table_add(table, "%s", answer_text(process, "user"));
        table_add(table, "%s", buffer_text(&line));
    }
    table_finish(table, stdout);
}

static int list(const struct arguments *arguments)
{
    struct error err;
    struct id sandbox;
    if (arguments->operand_count == 0) {
        error_set(&err, ERR_INVALID,
                  "ps lists one SANDBOX's commands: `warren ls` lists sandboxes");
        return report_failure(&err);
    }
    json_auto_t *processes =
        sandbox_find(arguments->operands[0], &sandbox, &err) ? list_running(&sandbox, &err) : NULL;
    if (processes == NULL) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        report_json(processes);
    } else {
        print_table(processes);
    }
    return 0;
}

const struct command_definition ps_command = {
    .name = "ps",
    .operands = "SANDBOX",
    .summary = "List the commands that are running in a sandbox",
    .operands_max = 1,
    .run = list,
};

static int send_signals(const struct arguments *arguments)
{
    struct error err;
    struct id sandbox;
    int number = SIGKILL;
    const char *name = flag_value(arguments, "signal");
    if ((name != NULL && !value_signal(name, &number, &err)) ||
        !sandbox_find(arguments->operands[0], &sandbox, &err)) {
        return report_failure(&err);
    }
    int status = 0;
    json_auto_t *results = json_array();
    for (char **reference = arguments->operands + 1; *reference != NULL; reference++) {
        AUTO_FREE char *process = find_process(&sandbox, *reference, &err);
        if (process == NULL || !process_signal(&sandbox, process, number, &err)) {
            status = report_failure(&err);
        } else if (report_wants_json()) {
            json_array_append_new(results,
                                  json_pack("{s:s, s:i}", "process_id", process, "signal", number));
        } else {
            report_result(NULL, *reference);
        }
    }
    if (report_wants_json()) {
        report_json(results);
    }
    return status;
}

static const struct flag kill_flags[] = {
    {"signal", 's', "SIGNAL", "A name or a number (default: KILL)"},
    {0},
};

const struct command_definition kill_command = {
    .name = "kill",
    .operands = "SANDBOX PROCESS...",
    .summary = "Kill or signal commands in a sandbox",
    .details = "A PROCESS is an id, the start of one, or a pid, as `warren ps` shows them. Its\n"
               "children get the signal too. To end a whole sandbox, use `warren rm`.",
    .syntax = {{kill_flags}},
    .operands_min = 2,
    .operands_max = ANY_NUMBER,
    .run = send_signals,
};

static const char *newest_id(const json_t *items, const char *key)
{
    const char *newest = "";
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *id = answer_text(json_array_get(items, i), key);
        if (strcmp(id, newest) > 0) {
            newest = id;
        }
    }
    return newest;
}

/* A server that was started in the background matters more than the commands that poked at it. */
static char *default_process(const struct id *sandbox, struct error *err)
{
    json_auto_t *running = list_running(sandbox, err);
    if (running == NULL) {
        return NULL;
    }
    if (json_array_size(running) > 0) {
        return text_copy(newest_id(running, "process_id"));
    }
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/sessions?kind=process", sandbox->text);
    json_auto_t *page = call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    if (page == NULL) {
        return NULL;
    }
    const char *newest = newest_id(json_object_get(page, "data"), "id");
    if (text_is_empty(newest)) {
        error_set(err, ERR_NOT_FOUND, "no command has run in that sandbox lately");
        return NULL;
    }
    return text_copy(newest);
}

static bool write_log(void *context, int fd, struct bytes bytes)
{
    if (!report_wants_json()) {
        return output_write(fd, bytes);
    }
    AUTO_BUFFER line = {0};
    buffer_printf(&line, "{\"type\":\"%s\",\"data_base64\":\"",
                  fd == STDOUT_FILENO ? "stdout" : "stderr");
    base64_encode(bytes, &line);
    buffer_append_text(&line, "\"}\n");
    return output_write(STDOUT_FILENO, buffer_bytes(&line));
}

static int print_logs(const struct arguments *arguments)
{
    struct error err;
    struct id sandbox;
    if (!sandbox_find(arguments->operands[0], &sandbox, &err)) {
        return report_failure(&err);
    }
    AUTO_FREE char *process = arguments->operand_count > 1
                                  ? find_process(&sandbox, arguments->operands[1], &err)
                                  : default_process(&sandbox, &err);
    if (process == NULL) {
        return report_failure(&err);
    }
    bool follows = flag_given(arguments, "follow");
    AUTO_FREE char *encoded = url_encode(process);
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/processes/%s/events%s", sandbox.text,
                                       encoded, follows ? "" : "?follow=false");
    struct attachment_options options = {
        .path = path,
        .until_closed = !follows,
        .take_output = write_log,
    };
    struct process_state state = {0};
    bool completed = attachment_run(&options, &state, &err);
    json_auto_t *exit = state.exit;
    if (!output_flush(&err) || !completed) {
        return report_failure(&err);
    }
    if (state.missed_output) {
        report_note("some output is missing: the sandbox keeps only the latest");
    }
    if (exit != NULL && report_wants_json()) {
        report_json(exit);
    }
    return 0;
}

static const struct flag logs_flags[] = {
    {"follow", 'f', NULL, "Go on until the command ends"},
    {0},
};

const struct command_definition logs_command = {
    .name = "logs",
    .operands = "SANDBOX [PROCESS]",
    .summary = "Print a command's output",
    .details = "Without a PROCESS it takes the newest running command, or else the last one that\n"
               "ran. Ctrl-C ends only the following, not the command.",
    .syntax = {{logs_flags}},
    .operands_min = 1,
    .operands_max = 2,
    .run = print_logs,
};
