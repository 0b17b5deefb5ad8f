/* The commands that list, follow and cancel builds. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "api/events.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/http/url.h"
#include "listing.h"
#include "template.h"
#include "terminal/interrupt.h"
#include "terminal/printable.h"
#include "terminal/report.h"

enum {
    RECONNECT_PAUSE_MS = 500,
    /* In a row, with no line between. */
    RECONNECTS_MAX = 60,
};

struct following {
    FILE *out;
    int64_t last_id;
    json_t *build; /* once it has ended */
    bool has_ended;
};

static void on_event(void *context, struct bytes data, const char *id)
{
    struct following *following = context;
    json_auto_t *event = answer_parse(data);
    if (text_is_empty(id)) {
        json_decref(following->build);
        following->build = json_incref(event);
        following->has_ended = event != NULL;
        return;
    }
    following->last_id = answer_number(event, "id");
    if (following->out == stdout && report_wants_json()) {
        report_json(event);
    } else if (!report_wants_json()) {
        AUTO_BUFFER line = {0};
        printable_append(&line, answer_text(event, "text"), SIZE_MAX);
        fprintf(following->out, "%s%s\n", answer_is(event, "type", "output") ? "  " : "",
                buffer_text(&line));
    }
    fflush(following->out);
}

static bool read_events(const char *id, struct following *following, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/builds/%s/logs?after=%" PRId64, id, following->last_id);
    return events_read(path, NULL, on_event, following, &following->has_ended, err);
}

json_t *build_follow(const char *id, FILE *out, struct error *err)
{
    struct following following = {.out = out};
    for (int failures = 0; failures < RECONNECTS_MAX;) {
        int64_t seen = following.last_id;
        if (read_events(id, &following, err) || !error_kind_of(err->code)->retryable ||
            !wait_for(RECONNECT_PAUSE_MS, err)) {
            break;
        }
        failures = following.last_id > seen ? 0 : failures + 1;
    }
    return following.build;
}

json_t *build_cancel(const char *id, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/builds/%s:cancel", id);
    return call_wait(&(struct call_options){.method = "POST", .path = path}, err);
}

bool build_check(const json_t *build, struct error *err)
{
    return answer_is(build, "state", "succeeded") ||
           error_set(err, ERR_BUILD_FAILED, "%s",
                     answer_text(json_object_get(build, "error"), "message"));
}

/* `name` may be NULL. */
static char *list_path(const char *name)
{
    AUTO_FREE char *encoded = url_encode(name == NULL ? "" : name);
    return text_format("/v1/builds?template=%s", encoded);
}

/* A build's id, or a template's name for its last build. */
static bool find_build(const char *operand, struct id *id, struct error *err)
{
    if (id_is_valid(operand, BUILD_ID_PREFIX)) {
        text_store(id->text, sizeof(id->text), operand);
        return true;
    }
    AUTO_FREE char *path = list_path(operand);
    json_auto_t *page = call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    const char *found = answer_text(json_array_get(json_object_get(page, "data"), 0), "id");
    text_store(id->text, sizeof(id->text), found);
    return page != NULL && (id_is_valid(found, BUILD_ID_PREFIX) ||
                            error_set(err, ERR_NOT_FOUND, "there is no build of `%s`", operand));
}

static int show_logs(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    json_auto_t *build =
        find_build(arguments->operands[0], &id, &err) ? build_follow(id.text, stdout, &err) : NULL;
    return build != NULL && build_check(build, &err) ? 0 : report_failure(&err);
}

const struct command_definition template_logs_command = {
    .name = "logs",
    .operands = "BUILD|NAME",
    .summary = "Show a build's log, or that of a template's last build, until it ends",
    .operands_min = 1,
    .operands_max = 1,
    .run = show_logs,
};

static int cancel(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    json_auto_t *build =
        find_build(arguments->operands[0], &id, &err) ? build_cancel(id.text, &err) : NULL;
    return listing_show_one(build, "state", &err);
}

const struct command_definition template_cancel_command = {
    .name = "cancel",
    .operands = "BUILD|NAME",
    .summary = "Cancel a build, and print its state",
    .operands_min = 1,
    .operands_max = 1,
    .run = cancel,
};

static void add_row(struct table *table, const json_t *build)
{
    table_add(table, "%s", answer_text(build, "id"));
    table_add(table, "%s", answer_text(build, "template"));
    table_add(table, "%s", answer_text(build, "state"));
    table_add(table, "%s", phrase_of_age(answer_text(build, "created_at"), clock_unix_ms()).text);
    table_add(table, "%s", answer_text(json_object_get(build, "error"), "message"));
}

static int list(const struct arguments *arguments)
{
    static const char *const headings[] = {"ID", "TEMPLATE", "STATE", "CREATED", "ERROR", NULL};
    AUTO_FREE char *path = list_path(arguments->operands[0]);
    return listing_show(path, headings, add_row);
}

const struct command_definition template_builds_command = {
    .name = "builds",
    .operands = "[NAME]",
    .summary = "List builds, newest first",
    .operands_max = 1,
    .run = list,
};
