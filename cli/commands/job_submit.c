/* A file that is too long for one batch is gone through twice: the server checks every part, and
 * only then is any submitted. */
#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "bodies.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/file.h"
#include "common/host/id.h"
#include "job.h"
#include "job_file.h"
#include "policy_body.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    PART_BYTES_MAX = 4 * MIB,
    ROOM_PAUSE_MS = 2000,
};

static bool set_number(json_t *body, const char *key, const struct arguments *arguments,
                       const char *flag, struct error *err)
{
    const char *text = flag_value(arguments, flag);
    json_auto_t *number = text == NULL ? NULL : json_loads(text, JSON_DECODE_ANY, NULL);
    return text == NULL || (json_is_integer(number) && json_object_set(body, key, number) == 0) ||
           error_set(err, ERR_INVALID, "--%s: `%s` is not a whole number", flag, text);
}

static bool add_inputs(json_t *body, const struct arguments *arguments, struct error *err)
{
    json_auto_t *files = json_array();
    size_t cursor = 0;
    for (const char *path; (path = flag_next_value(arguments, "input", &cursor)) != NULL;) {
        AUTO_BUFFER content = {0};
        AUTO_BUFFER encoded = {0};
        if (!file_read(path, JOB_INPUT_MAX, &content, err)) {
            return error_wrap(err, "--input");
        }
        base64_encode(buffer_bytes(&content), &encoded);
        json_t *file =
            json_pack("{s:s, s:s, s:s}", "path", basename(path), "data_base64",
                      buffer_text(&encoded), "mode", access(path, X_OK) == 0 ? "755" : "644");
        if (json_array_append_new(files, file) != 0) {
            return error_set(err, ERR_INVALID, "--input: the name `%s` is not UTF-8", path);
        }
    }
    return json_array_size(files) == 0 || json_object_set(body, "files", files) == 0;
}

static bool add_results(json_t *body, const struct arguments *arguments, struct error *err)
{
    json_auto_t *globs = json_array();
    size_t cursor = 0;
    for (const char *glob; (glob = flag_next_value(arguments, "artifact", &cursor)) != NULL;) {
        if (json_array_append_new(globs, json_string(glob)) != 0) {
            return error_set(err, ERR_INVALID, "--artifact: `%s` is not UTF-8", glob);
        }
        json_object_set(body, "artifacts", globs);
    }
    const char *webhook = flag_value(arguments, "webhook");
    return webhook == NULL || json_object_set_new(body, "webhook", json_string(webhook)) == 0 ||
           error_set(err, ERR_INVALID, "--webhook: `%s` is not UTF-8", webhook);
}

static json_t *body_of_flags(const struct arguments *arguments, struct error *err)
{
    if (flag_given(arguments, "idle-timeout")) {
        error_set(err, ERR_INVALID, "a job's sandbox is never idle: use --timeout");
        return NULL;
    }
    json_auto_t *body = sandbox_body(arguments, NULL, err);
    json_auto_t *command =
        body == NULL ? NULL
                     : command_body(arguments, (const char *const *)arguments->operands, err);
    if (command == NULL || !set_number(body, "priority", arguments, "priority", err) ||
        !set_number(body, "max_attempts", arguments, "max-attempts", err) ||
        !add_inputs(body, arguments, err) || !add_results(body, arguments, err)) {
        return NULL;
    }
    json_object_update_recursive(body, command);
    if (arguments->operand_count == 0) {
        json_object_del(body, "command");
    }
    if (flag_given(arguments, "retry-on-failure")) {
        json_object_set_new(body, "retry_on_failure", json_true());
    }
    return json_incref(body);
}

struct part {
    json_t *jobs;
    size_t lines[JOBS_PER_BATCH_MAX];
};

static bool read_part(struct job_cursor *cursor, json_t *defaults, struct part *part,
                      struct error *err)
{
    size_t defaults_size = json_dumpb(defaults, NULL, 0, JSON_COMPACT);
    size_t start = cursor->rest.size;
    json_array_clear(part->jobs);
    for (size_t count = 0; count < JOBS_PER_BATCH_MAX &&
                           start - cursor->rest.size + count * defaults_size < PART_BYTES_MAX;
         count++) {
        json_t *job = NULL;
        if (!job_file_next(cursor, &job, err)) {
            return false;
        }
        if (job == NULL) {
            break;
        }
        json_object_update_missing(job, defaults);
        json_array_append_new(part->jobs, job);
        part->lines[count] = cursor->line;
    }
    return true;
}

/* The server names a job by its place in the batch. */
static bool name_line(const struct part *part, struct error *err)
{
    const char *digits = text_after(err->message, "jobs[");
    char *rest = NULL;
    size_t index = digits == NULL ? SIZE_MAX : strtoul(digits, &rest, 10);
    if (index < json_array_size(part->jobs) && text_after(rest, "]") != NULL) {
        AUTO_FREE char *cause = text_copy(rest + 1);
        error_set(err, err->code, "line %zu%s", part->lines[index], cause);
    }
    return false;
}

/* Once some of the file is in, the rest waits for room in the queue. */
static bool send_part(const struct part *part, json_t *accepted, struct error *err)
{
    json_auto_t *body =
        json_pack("{s:O, s:b}", "jobs", part->jobs, "validate_only", accepted == NULL);
    json_t *batch_ids = json_object_get(accepted, "batch_ids");
    struct id key = id_new("cli_");
    struct call_options call = {"POST", "/v1/jobs:batch", body, .idempotency_key = key.text};
    json_auto_t *answer = NULL;
    while ((answer = call_wait(&call, err)) == NULL) {
        if (json_array_size(batch_ids) == 0 || !error_kind_of(err->code)->retryable) {
            return name_line(part, err);
        }
        report_progress("Waiting to submit line %zu: %s", part->lines[0], err->message);
        if (!wait_for(ROOM_PAUSE_MS, err)) {
            return false;
        }
    }
    report_progress_clear();
    if (accepted != NULL) {
        json_array_append(batch_ids, json_object_get(answer, "batch_id"));
        json_array_extend(json_object_get(accepted, "job_ids"), json_object_get(answer, "job_ids"));
        if (!report_wants_json()) {
            report_result(NULL, answer_text(answer, "batch_id"));
            fflush(stdout);
        }
    }
    return true;
}

/* Without `accepted`, it only checks. */
static bool go_through(struct bytes text, json_t *defaults, json_t *accepted, struct error *err)
{
    json_auto_t *jobs = json_array();
    AUTO_FREE struct part *part = NEW(struct part);
    part->jobs = jobs;
    struct job_cursor cursor = {.rest = text};
    for (size_t parts = 0; read_part(&cursor, defaults, part, err); parts++) {
        if (json_array_size(jobs) == 0) {
            return parts > 0 || error_set(err, ERR_INVALID, "it has no jobs");
        }
        bool checks_itself = accepted == NULL && parts == 0 && cursor.rest.size == 0;
        if (!checks_itself && !send_part(part, accepted, err)) {
            return false;
        }
    }
    return false;
}

static int conclude(const struct arguments *arguments, const json_t *accepted, const json_t *ids)
{
    if (report_wants_json()) {
        report_json(accepted);
    }
    fflush(stdout);
    return flag_given(arguments, "wait") ? job_wait_for(ids) : 0;
}

static int submit_file(const struct arguments *arguments, json_t *defaults)
{
    const char *path = flag_value(arguments, "file");
    json_auto_t *accepted = json_pack("{s:[], s:[]}", "batch_ids", "job_ids");
    AUTO_BUFFER text = {0};
    struct error err;
    bool succeeded = job_file_read(path, &text, &err) &&
                     go_through(buffer_bytes(&text), defaults, NULL, &err) &&
                     go_through(buffer_bytes(&text), defaults, accepted, &err);
    size_t count = json_array_size(json_object_get(accepted, "job_ids"));
    if (!succeeded) {
        error_wrap(&err, "%s", path);
        if (count > 0) {
            error_wrap(&err, "only the first %zu jobs were submitted", count);
        }
        return report_failure(&err);
    }
    if (!report_wants_json()) {
        report_note("Submitted %zu job%s.", count, count == 1 ? "" : "s");
    }
    return conclude(arguments, accepted, json_object_get(accepted, "batch_ids"));
}

static int submit(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *body = body_of_flags(arguments, &err);
    if (body == NULL) {
        return report_failure(&err);
    }
    if (flag_given(arguments, "file")) {
        return submit_file(arguments, body);
    }
    const char *program = arguments->operands[0];
    const char *extension = program == NULL ? NULL : strrchr(program, '.');
    if (program == NULL || text_equal(extension, ".jsonl") || text_equal(extension, ".ndjson")) {
        error_set(&err, ERR_INVALID, "give a command, or a file of jobs with --file");
        return report_failure(&err);
    }
    json_auto_t *answer = call_wait(&(struct call_options){"POST", "/v1/jobs", .body = body}, &err);
    if (answer == NULL) {
        return report_failure(&err);
    }
    if (!report_wants_json()) {
        report_result(NULL, answer_text(answer, "job_id"));
    }
    json_auto_t *ids = json_pack("[s]", answer_text(answer, "job_id"));
    return conclude(arguments, answer, ids);
}

static const struct flag submit_flags[] = {
    {"file", 'f', "FILE", "Submit a job for each line of JSON; - reads stdin"},
    {"input", 'i', "FILE", "Put this file in the job's folder; may be repeated"},
    {"artifact", 'a', "GLOB", "Keep the files that match; may be repeated"},
    {"priority", 0, "NUMBER", "From -1000 to 1000; higher goes first (default: 0)"},
    {"max-attempts", 0, "COUNT", "How often it may be tried (default: 3)"},
    {"retry-on-failure", 0, NULL, "Try again after a non-zero exit too"},
    {"webhook", 0, "URL", "POST here when it has finished"},
    {"wait", 0, NULL, "Then wait, as `warren job wait` does"},
    {0},
};

const struct command_definition job_submit_command = {
    .name = "submit",
    .operands = "[COMMAND...]",
    .summary = "Queue a job and print its id, or a file of them and print their batch's",
    .details =
        "With --file, the flags give the fields that a line leaves out. If any line is bad,\n"
        "nothing is submitted.\n\n"
        "Examples:\n"
        "  warren job submit -i eval.py -a 'out/**' -- python3 eval.py\n"
        "  warren job submit --file jobs.jsonl --wait",
    .syntax = {{submit_flags, sandbox_flags, rule_flags, network_flags, env_flags, process_flags},
               .verbatim_from = 1},
    .operands_max = ANY_NUMBER,
    .run = submit,
};
