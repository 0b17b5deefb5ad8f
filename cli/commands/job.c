/* `warren job`, and those of its commands that are a call or two. */
#include "job.h"

#include <inttypes.h>
#include <string.h>

#include "api/answer.h"
#include "api/call.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "terminal/report.h"

char *job_path(const char *id, const char *suffix)
{
    AUTO_FREE char *encoded = url_encode(id);
    return text_format("/v1/jobs/%s%s", encoded, suffix);
}

bool job_id_is_batch(const char *id)
{
    return text_after(id, "batch_") != NULL;
}

static void add_filter(struct buffer *path, const char *prefix, struct bytes name,
                       const char *value)
{
    AUTO_FREE char *plain_name = text_of_bytes(name);
    AUTO_FREE char *encoded_name = url_encode(plain_name);
    AUTO_FREE char *encoded_value = url_encode(value);
    const char *separator = path->data[path->size - 1] == '?' ? "" : "&";
    buffer_printf(path, "%s%s%s=%s", separator, prefix, encoded_name, encoded_value);
}

static void add_row(struct table *table, const json_t *job)
{
    const json_t *result = json_object_get(job, "result");
    AUTO_BUFFER command = {0};
    answer_join(job, "command", " ", &command);
    table_add(table, "%s", answer_text(job, "id"));
    table_add(table, "%s", answer_text(job, "state"));
    if (json_is_object(result)) {
        table_add(table, "%" PRId64, answer_number(result, "exit_code"));
    } else {
        table_add(table, "%s", "");
    }
    table_add(table, "%" PRId64, answer_number(job, "attempts"));
    table_add(table, "%s", phrase_of_age(answer_text(job, "created_at"), clock_unix_ms()).text);
    table_add(table, "%s", buffer_text(&command));
}

static int print_ids(const char *path)
{
    struct error err;
    json_auto_t *jobs = call_list(path, &err);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        report_result(NULL, answer_text(json_array_get(jobs, i), "id"));
    }
    return jobs != NULL ? 0 : report_failure(&err);
}

static int list(const struct arguments *arguments)
{
    static const char *const headings[] = {"ID",      "STATE",   "EXIT", "ATTEMPTS",
                                           "CREATED", "COMMAND", NULL};
    static const char *const filters[] = {"state", "batch", "name"};
    AUTO_BUFFER path = {0};
    buffer_append_text(&path, "/v1/jobs?");
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (flag_given(arguments, filters[i])) {
            add_filter(&path, "", bytes_of_text(filters[i]), flag_value(arguments, filters[i]));
        }
    }
    size_t cursor = 0;
    for (const char *pair; (pair = flag_next_value(arguments, "metadata", &cursor)) != NULL;) {
        size_t length = strcspn(pair, "=");
        if (pair[length] == '\0') {
            struct error err;
            error_set(&err, ERR_INVALID, "--metadata needs the form KEY=VALUE");
            return report_failure(&err);
        }
        add_filter(&path, "metadata.", BYTES_OF(pair, length), pair + length + 1);
    }
    return flag_given(arguments, "quiet") && !report_wants_json()
               ? print_ids(buffer_text(&path))
               : listing_show(buffer_text(&path), headings, add_row);
}

static int inspect(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *path =
        job_path(arguments->operands[0], report_wants_json() ? "" : "?output=false");
    json_auto_t *job = call_wait(&(struct call_options){.method = "GET", .path = path}, &err);
    if (job == NULL) {
        return report_failure(&err);
    }
    report_json(job);
    return 0;
}

struct verb {
    const char *suffix;
    const char *states; /* the jobs of a batch that it is for */
    const char *shown;  /* the field of its answer */
};

static int act_on_job(const struct verb *verb, const char *id)
{
    struct error err;
    AUTO_FREE char *path = job_path(id, verb->suffix);
    json_auto_t *answer = call_wait(&(struct call_options){.method = "POST", .path = path}, &err);
    return listing_show_one(answer, verb->shown, &err);
}

static int act_on_batch(const struct verb *verb, const char *id)
{
    struct error err;
    AUTO_FREE char *encoded = url_encode(id);
    AUTO_FREE char *path = text_format("/v1/jobs?batch=%s&state=%s", encoded, verb->states);
    json_auto_t *jobs = call_list(path, &err);
    int status = jobs != NULL ? 0 : report_failure(&err);
    for (size_t i = 0; status == 0 && i < json_array_size(jobs); i++) {
        status = act_on_job(verb, answer_text(json_array_get(jobs, i), "id"));
    }
    return status;
}

static int act(const struct verb *verb, const struct arguments *arguments)
{
    int worst = 0;
    for (char **id = arguments->operands; *id != NULL; id++) {
        int status = job_id_is_batch(*id) ? act_on_batch(verb, *id) : act_on_job(verb, *id);
        worst = status != 0 ? status : worst;
    }
    return worst;
}

static int cancel(const struct arguments *arguments)
{
    return act(&(struct verb){":cancel?output=false", "queued,running", "id"}, arguments);
}

static int retry(const struct arguments *arguments)
{
    return act(&(struct verb){":retry", "failed,canceled", "job_id"}, arguments);
}

static const struct flag list_flags[] = {
    {"state", 0, "STATE,...", "Only those that are queued, running, succeeded, failed or canceled"},
    {"batch", 0, "BATCH", "Only those of this batch"},
    {"name", 0, "NAME", "Only those with this name"},
    {"metadata", 'l', "KEY=VALUE", "Only those with this label; may be repeated"},
    {"quiet", 'q', NULL, "Print only their ids"},
    {0},
};

static const struct command_definition list_command = {
    .name = "ls",
    .alias = "list",
    .summary = "List jobs, newest first",
    .syntax = {{list_flags}},
    .run = list,
};

static const struct command_definition inspect_job_command = {
    .name = "inspect",
    .operands = "JOB",
    .summary = "Show all about a job; with --json, its output too",
    .operands_min = 1,
    .operands_max = 1,
    .run = inspect,
};

static const struct command_definition cancel_command = {
    .name = "cancel",
    .operands = "JOB|BATCH...",
    .summary = "Cancel jobs that have not finished",
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .run = cancel,
};

static const struct command_definition retry_command = {
    .name = "retry",
    .operands = "JOB|BATCH...",
    .summary = "Queue finished jobs again, and print the new ids",
    .details = "Of a batch, it takes the jobs that failed or were canceled.",
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .run = retry,
};

const struct command_definition job_command = {
    .name = "job",
    .alias = "jobs",
    .summary = "Queue commands, each for a fresh sandbox, and fetch their results",
    .subcommands =
        (const struct command_definition *const[]){
            &job_submit_command,
            &list_command,
            &inspect_job_command,
            &job_logs_command,
            &job_wait_command,
            &cancel_command,
            &retry_command,
            &job_artifacts_command,
            NULL,
        },
};
