#include <unistd.h>

#include "api/answer.h"
#include "api/events.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/file.h"
#include "job.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    RECONNECT_PAUSE_MS = 500,
    RECONNECTS_MAX = 120,
};

struct log {
    char last_id[ID_MAX + 1];
    unsigned reconnects_left;
    bool has_ended;
    struct error failure;
};

static void show(struct log *log, const json_t *frame)
{
    bool is_stderr = answer_is(frame, "type", "stderr");
    const json_t *job_error = json_object_get(json_object_get(frame, "job"), "error");
    AUTO_BUFFER bytes = {0};
    if (report_wants_json()) {
        report_json(frame);
        fflush(stdout);
    } else if (is_stderr || answer_is(frame, "type", "stdout")) {
        base64_decode(bytes_of_text(answer_text(frame, "data_base64")), &bytes);
        file_write_all(is_stderr ? STDERR_FILENO : STDOUT_FILENO, buffer_bytes(&bytes),
                       &log->failure);
    } else if (answer_number(frame, "attempt") > 1) {
        report_note("This is attempt %d.", (int)answer_number(frame, "attempt"));
    } else if (answer_is(frame, "type", "resync_required")) {
        report_note("Some output is missing here.");
    } else if (json_is_object(job_error)) {
        report_note("The job gave no result: %s", answer_text(job_error, "message"));
    }
}

static void on_event(void *context, struct bytes data, const char *id)
{
    struct log *log = context;
    json_auto_t *frame = answer_parse(data);
    log->reconnects_left = RECONNECTS_MAX;
    if (!text_is_empty(id)) {
        text_store(log->last_id, sizeof(log->last_id), id);
    }
    if (answer_is(frame, "type", "error")) {
        answer_failure(frame, &log->failure);
    } else if (frame != NULL && log->failure.code == 0) {
        log->has_ended = answer_is(frame, "type", "job");
        show(log, frame);
    }
    log->has_ended |= log->failure.code != 0;
}

static int print_logs(const struct arguments *arguments)
{
    AUTO_FREE char *path =
        job_path(arguments->operands[0],
                 flag_given(arguments, "follow") ? "/events" : "/events?follow=false");
    struct log log = {.last_id = "0"};
    struct error err;
    while (!events_read(path, log.last_id, on_event, &log, &log.has_ended, &err)) {
        if (!error_kind_of(err.code)->retryable || log.reconnects_left-- == 0 ||
            !wait_for(RECONNECT_PAUSE_MS, &err)) {
            return report_failure(&err);
        }
    }
    return log.failure.code == 0 ? 0 : report_failure(&log.failure);
}

static const struct flag logs_flags[] = {
    {"follow", 'f', NULL, "Go on until the job has finished"},
    {0},
};

const struct command_definition job_logs_command = {
    .name = "logs",
    .operands = "JOB",
    .summary = "Print a job's output",
    .syntax = {{logs_flags}},
    .operands_min = 1,
    .operands_max = 1,
    .run = print_logs,
};
