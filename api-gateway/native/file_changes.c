/* SPACE's change log: which files have changed since a time or a cursor. */
#include <string.h>

#include "common/core/clock.h"
#include "files/call.h"
#include "files/rules.h"
#include "native.h"
#include "web/fields.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    MS_PER_SECOND = 1000,
};

static json_t *status_json(const struct change_log_status *status)
{
    return json_pack("{s:b, s:o}", "monitoring_enabled", status->enabled, "observed_since",
                     json_of_time(status->observed_since));
}

static void reply_status(struct request *request, const void *status)
{
    request_reply(request, 200, status_json(status));
}

static void send_settings(struct request *request)
{
    static const struct file_call call = {METHOD_SET_CHANGE_LOG, .on_reply = reply_status};
    file_call(request, &call, request->state);
}

static bool read_list(struct request *request, const char *field, size_t max_count,
                      struct texts *list, struct error *err)
{
    return field_texts(request, request->json, field, list, err) &&
           file_check_list(*list, max_count, field, err);
}

static void handle_enable(struct request *request)
{
    struct change_log_request *log = REQUEST_NEW(request, struct change_log_request);
    request->state = log;
    log->enabled = true;
    log->default_excludes = true;
    struct error err;
    if (field_bool(request->json, "enabled", &log->enabled, &err) &&
        field_bool(request->json, "use_default_excludes", &log->default_excludes, &err) &&
        field_text(request->json, "user", &log->user, &err) &&
        file_check_place(&(struct file_place){.user = log->user}, "roots", &err) &&
        read_list(request, "roots", CHANGE_ROOTS_MAX, &log->roots, &err) &&
        read_list(request, "include_globs", FILE_GLOBS_MAX, &log->include_globs, &err) &&
        read_list(request, "exclude_globs", FILE_GLOBS_MAX, &log->exclude_globs, &err)) {
        with_guest(request, send_settings);
    } else {
        request_fail(request, &err);
    }
}

static void handle_disable(struct request *request)
{
    request->state = REQUEST_NEW(request, struct change_log_request);
    with_guest(request, send_settings);
}

struct query {
    struct changes_request message;
    json_t *files;
};

static void add_file(struct request *request, const void *item)
{
    const struct query *query = request->state;
    const struct changed_file *file = item;
    if (json_array_size(query->files) == CHANGE_LOG_FILES_MAX) {
        return;
    }
    json_t *kinds = json_array();
    for (unsigned change = FILE_CREATED; change < FILE_EVENTS_LOST; change++) {
        if ((file->changes >> change & 1) != 0) {
            json_array_append_new(kinds, json_string(file_change_name(change)));
        }
    }
    json_array_append_new(query->files,
                          json_pack("{s:o, s:o, s:o, s:o}", "path", json_of_text(file->name),
                                    "root", json_of_text(file->root), "last_modified_at",
                                    json_of_time(file->changed_at), "kinds", kinds));
}

static void reply_files(struct request *request, const void *reply)
{
    const struct query *query = request->state;
    const struct change_log_status *status = reply;
    json_t *body = status_json(status);
    json_object_set(body, "files", query->files);
    json_object_set_new(body, "retained_since", json_of_time(status->retained_since));
    json_object_set_new(body, "cursor", json_of_text_or_null(status->cursor));
    json_object_set_new(body, "overflowed", json_boolean(status->overflowed));
    request_reply(request, 200, body);
}

static void send_query(struct request *request)
{
    static const struct file_call call = {METHOD_LIST_CHANGES, add_file, .on_reply = reply_files};
    const struct query *query = request->state;
    file_call(request, &call, &query->message);
}

static bool read_query(const json_t *body, struct changes_request *query, struct error *err)
{
    uint64_t seconds = 0;
    const char *since = NULL;
    if (!field_number(body, "window_seconds", 1, UINT32_MAX, &seconds, err) ||
        !field_text(body, "since", &since, err) ||
        !field_text(body, "cursor", &query->cursor, err)) {
        return false;
    }
    query->window_ms = seconds * MS_PER_SECOND;
    if ((seconds != 0) + (since != NULL) + (query->cursor != NULL) > 1) {
        return error_set(err, ERR_INVALID, "give only one of window_seconds, since and cursor");
    }
    if (query->cursor != NULL && strlen(query->cursor) > ID_MAX) {
        return error_invalid(err, "cursor", "cursor is not one that files:modified gave");
    }
    return since == NULL || clock_parse(since, &query->since) ||
           error_invalid(err, "since", "since must be an RFC 3339 time");
}

static void handle_modified(struct request *request)
{
    struct query *query = REQUEST_NEW(request, struct query);
    request->state = query;
    query->files = request_keep_json(request, json_array());
    struct error err;
    if (read_query(request->json, &query->message, &err)) {
        with_guest(request, send_query);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_file_change_routes[] = {
    {"POST", SANDBOX_PATH "/files:changes_enable", .handle = handle_enable},
    {"POST", SANDBOX_PATH "/files:changes_disable", .handle = handle_disable},
    {"POST", SANDBOX_PATH "/files:modified", .handle = handle_modified},
    {0},
};
