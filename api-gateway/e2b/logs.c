/* A sandbox's log is what its record tells: the create, and the state it is in unless it runs. */
#include "common/core/text.h"
#include "control.h"
#include "e2b.h"
#include "ports/names.h"
#include "views.h"
#include "web/json.h"

struct log_query {
    uint64_t since;
    uint64_t limit;
    json_t *entries;
};

static void add_entry(struct log_query *query, const struct sandbox_record *sandbox, uint64_t time,
                      const char *level, const char *message)
{
    if (time >= query->since && json_array_size(query->entries) < query->limit) {
        json_array_append_new(query->entries,
                              json_pack("{s:o, s:s, s:o, s:{s:s, s:s}}", "timestamp",
                                        json_of_time(time), "level", level, "message",
                                        json_of_text(message), "fields", "logger", "warren",
                                        "sandboxID", sandbox_label(sandbox->id).text));
    }
}

/* Borrowed from the request. On failure it is NULL, and the request has ended. */
static json_t *read_entries(struct request *request, const char *since_name)
{
    struct log_query query = {.limit = INT32_MAX};
    struct error err;
    if (!request_query_number(request, since_name, INT64_MAX, &query.since, &err) ||
        !request_query_number(request, "limit", INT32_MAX, &query.limit, &err)) {
        request_fail(request, &err);
        return NULL;
    }
    query.entries = request_keep_json(request, json_array());
    const struct sandbox_record *sandbox = request->sandbox;
    AUTO_FREE char *created = text_format("Sandbox created from %s", sandbox->template_name);
    add_entry(&query, sandbox, sandbox->created_at, "info", created);
    if (e2b_state_is(sandbox, E2B_AT_REST)) {
        add_entry(&query, sandbox, sandbox->updated_at, "info", "Sandbox paused");
    } else if (sandbox->state == STATE_FAILED) {
        AUTO_FREE char *failed = text_format("Sandbox failed: %s", sandbox->end_message);
        add_entry(&query, sandbox, sandbox->updated_at, "error", failed);
    }
    return query.entries;
}

/* The first generation also has each entry as a line of JSON, with the fields at its top. */
static json_t *view_line(json_t *entry)
{
    json_t *flat = json_copy(entry);
    json_object_update(flat, json_object_get(entry, "fields"));
    json_object_del(flat, "fields");
    AUTO_BUFFER line = {0};
    json_write(flat, &line);
    return json_pack("{s:O, s:s}", "timestamp", json_object_get(entry, "timestamp"), "line",
                     buffer_text(&line));
}

static void send_logs(struct request *request)
{
    json_t *entries = read_entries(request, "start");
    if (entries == NULL) {
        return;
    }
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_array_append_new(lines, view_line(json_array_get(entries, i)));
    }
    request_reply(request, 200, json_pack("{s:o, s:O}", "logs", lines, "logEntries", entries));
}

static void send_logs_v2(struct request *request)
{
    json_t *entries = read_entries(request, "cursor");
    if (entries != NULL) {
        request_reply(request, 200, json_pack("{s:O}", "logs", entries));
    }
}

static void handle_logs(struct request *request)
{
    with_e2b_sandbox(request, send_logs);
}

static void handle_logs_v2(struct request *request)
{
    with_e2b_sandbox(request, send_logs_v2);
}

const struct route e2b_log_routes[] = {
    {"GET", E2B_SANDBOX_PATH "/logs", .handle = handle_logs},
    {"GET", "/v2" E2B_SANDBOX_PATH "/logs", .handle = handle_logs_v2},
    {0},
};
