#include "spec.h"

#include <string.h>

#include "common/core/text.h"
#include "common/outbound/fetch.h"
#include "files/rules.h"
#include "native/command.h"
#include "native/spec.h"
#include "web/fields.h"

enum {
    TIMEOUT_DEFAULT_MS = 60 * 60 * 1000,
    TIMEOUT_MAX_DAYS = 7,
    DAY_MS = 24 * 60 * 60 * 1000,
    PRIORITY_MAX = 1000,
    ATTEMPTS_DEFAULT = 3,
    ATTEMPTS_MAX = 100,
};

/* Nobody watches a job start, so a misspelt field would go unnoticed for thousands of runs. */
static bool check_fields(json_t *body, struct error *err)
{
    static const char *const known[] = {
        "template",     "command",          "env",         "cwd",     "user",     "files",
        "resources",    "network_policy",   "node_labels", "runtime", "timeout",  "priority",
        "max_attempts", "retry_on_failure", "artifacts",   "webhook", "metadata", "name",
        NULL,
    };
    return field_only_in(body, "a job", known, err);
}

static bool read_file(struct request *request, const json_t *entry, struct job_file *file,
                      struct error *err)
{
    const char *text = NULL;
    const char *mode = "644";
    AUTO_BUFFER decoded = {0};
    if (!field_require(entry, "path", err) || !field_text(entry, "path", &file->path, err) ||
        !field_text(entry, "text", &text, err) ||
        !field_base64(entry, "data_base64", &decoded, err) ||
        !field_text(entry, "mode", &mode, err) || !file_parse_mode(mode, &file->mode, err) ||
        !file_check_place(&(struct file_place){.path = file->path}, "path", err)) {
        return false;
    }
    if ((text == NULL) == (field_get(entry, "data_base64") == NULL)) {
        return error_invalid(err, "files", "a file has either text or data_base64");
    }
    if (text_is_empty(file->path)) {
        return error_invalid(err, "path", "path is empty");
    }
    file->content = text != NULL ? bytes_of_text(text) : buffer_bytes(&decoded);
    request_keep(request, TAKE(decoded.memory));
    return true;
}

/* {PATH: TEXT} is short for [{path, text}]. */
static json_t *file_entries(json_t *files)
{
    if (!json_is_object(files)) {
        return json_incref(files);
    }
    json_t *entries = json_array();
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach(files, path, text) {
        json_array_append_new(entries, json_pack("{s:s, s:O}", "path", path, "text", text));
    }
    return entries;
}

static bool read_files(struct request *request, const json_t *body, struct buffer *input,
                       struct error *err)
{
    json_auto_t *entries = file_entries(field_get(body, "files"));
    size_t count = json_array_size(entries);
    if ((entries != NULL && !json_is_array(entries)) || count > JOB_FILES_MAX) {
        return error_invalid(err, "files", "files must be an array or an object of at most %d",
                             JOB_FILES_MAX);
    }
    AUTO_FREE struct job_file *files = NEW_ARRAY(struct job_file, count);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!read_file(request, json_array_get(entries, i), &files[i], err)) {
            return error_wrap(err, "files[%zu]", i);
        }
        size += files[i].content.size;
    }
    if (size > JOB_INPUT_MAX) {
        return error_set(err, ERR_TOO_LARGE, "a job's files may have %d bytes in all",
                         JOB_INPUT_MAX);
    }
    if (count > 0) {
        MESSAGE_ENCODE(job_input, &((struct job_input){.files = {files, count}}), input);
    }
    return true;
}

static bool read_globs(struct request *request, const json_t *body, struct texts *globs,
                       struct error *err)
{
    if (!field_texts(request, body, "artifacts", globs, err)) {
        return false;
    }
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];
        if (glob[0] == '\0' || glob[0] == '/' || text_after(glob, "../") != NULL) {
            return error_invalid(err, "artifacts",
                                 "'%.64s' in artifacts must be a glob below the job's cwd", glob);
        }
    }
    return file_check_list(*globs, FILE_GLOBS_MAX, "artifacts", err);
}

static bool read_webhook(const json_t *body, struct job_spec *spec, struct error *err)
{
    const json_t *webhook = field_get(body, "webhook");
    if (webhook == NULL) {
        return true;
    }
    bool is_short = json_is_string(webhook);
    if (!field_text(body, is_short ? "webhook" : "webhook.url", &spec->webhook_url, err) ||
        (!is_short && !field_text(body, "webhook.secret", &spec->webhook_secret, err))) {
        return false;
    }
    if (spec->webhook_url == NULL || strlen(spec->webhook_url) > WEBHOOK_URL_MAX ||
        (spec->webhook_secret != NULL && strlen(spec->webhook_secret) > LABEL_MAX)) {
        return error_invalid(err, "webhook",
                             "webhook needs a url of at most %d bytes, and a secret of at most %d",
                             WEBHOOK_URL_MAX, LABEL_MAX);
    }
    return fetch_check_url(spec->webhook_url, err) || error_wrap(err, "webhook") ||
           error_detail(err, "webhook");
}

static bool read_scheduling(const json_t *body, struct job_spec *spec, struct error *err)
{
    const json_t *priority = field_get(body, "priority");
    spec->priority = json_integer_value(priority);
    if ((priority != NULL && !json_is_integer(priority)) || spec->priority > PRIORITY_MAX ||
        spec->priority < -PRIORITY_MAX) {
        return error_invalid(err, "priority", "priority must be a whole number from %d to %d",
                             -PRIORITY_MAX, PRIORITY_MAX);
    }
    if (spec->command.timeout_ms > (uint64_t)TIMEOUT_MAX_DAYS * DAY_MS) {
        return error_invalid(err, "timeout", "timeout may be at most %dd", TIMEOUT_MAX_DAYS);
    }
    return field_number(body, "max_attempts", 1, ATTEMPTS_MAX, &spec->max_attempts, err) &&
           field_bool(body, "retry_on_failure", &spec->retry_on_failure, err);
}

bool job_read_spec(struct request *request, json_t *body, struct job_spec *spec,
                   struct buffer *input, struct error *err)
{
    *spec = (struct job_spec){
        .sandbox.template_reference = "base",
        .command.timeout_ms = TIMEOUT_DEFAULT_MS,
        .max_attempts = ATTEMPTS_DEFAULT,
    };
    size_t size_before = input->size;
    if (!check_fields(body, err) || !native_read_spec(request, body, &spec->sandbox, err) ||
        !native_read_command(request, body, &spec->command, err) ||
        !read_scheduling(body, spec, err) || !read_webhook(body, spec, err) ||
        !read_globs(request, body, &spec->artifact_globs, err) ||
        !read_files(request, body, input, err)) {
        return false;
    }
    spec->sandbox.env = (struct variable_list){0}; /* the command has it */
    spec->input_size = input->size - size_before;
    return true;
}
