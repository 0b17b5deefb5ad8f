/* The commands that save a sandbox's state, and go on from it. */
#include "api/answer.h"
#include "api/call.h"
#include "api/sandbox.h"
#include "command.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "terminal/report.h"

/* Posts to the first operand's path and `suffix`, and returns the operation's result. */
static json_t *operate(const struct arguments *arguments, const char *suffix, const json_t *body,
                       struct error *err)
{
    struct id id;
    return sandbox_find(arguments->operands[0], &id, err) ? sandbox_operate(&id, suffix, body, err)
                                                          : NULL;
}

static json_t *call_snapshot(const char *method, const char *reference, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(reference);
    AUTO_FREE char *path = text_format("/v1/snapshots/%s", encoded);
    return call_wait(&(struct call_options){.method = method, .path = path}, err);
}

/* The second operand, if any, as a field of a new object. */
static json_t *body_with_name(const struct arguments *arguments, const char *field,
                              struct error *err)
{
    json_t *body = json_object();
    const char *name = arguments->operands[1];
    if (name != NULL &&
        (name[0] == '\0' || json_object_set_new(body, field, json_string(name)) != 0)) {
        error_set(err, ERR_INVALID, "the snapshot's name is empty, or not UTF-8");
        json_decref(body);
        return NULL;
    }
    return body;
}

static int create(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *body = body_with_name(arguments, "name", &err);
    if (body == NULL) {
        return report_failure(&err);
    }
    json_object_set_new(body, "snapshot_type",
                        json_string(flag_given(arguments, "disk-only") ? "disk" : "full"));
    json_auto_t *result = operate(arguments, "/snapshots", body, &err);
    json_auto_t *snapshot =
        result == NULL ? NULL : call_snapshot("GET", answer_text(result, "snapshot_id"), &err);
    return listing_show_one(snapshot, "id", &err);
}

static void add_row(struct table *table, const json_t *snapshot)
{
    table_add(table, "%s", answer_text(snapshot, "id"));
    table_add(table, "%s", answer_text(snapshot, "name"));
    table_add(table, "%s", answer_text(snapshot, "snapshot_type"));
    table_add(table, "%s", phrase_of_size((uint64_t)answer_number(snapshot, "size_bytes")).text);
    table_add(table, "%s", json_is_true(json_object_get(snapshot, "durable")) ? "yes" : "no");
    table_add(table, "%s",
              phrase_of_age(answer_text(snapshot, "created_at"), clock_unix_ms()).text);
}

static int list(const struct arguments *arguments)
{
    static const char *const headings[] = {"ID",      "NAME",    "TYPE", "SIZE",
                                           "DURABLE", "CREATED", NULL};
    return listing_show("/v1/snapshots?", headings, add_row);
}

static int remove_each(const struct arguments *arguments)
{
    int status = 0;
    json_auto_t *results = json_array();
    for (char **reference = arguments->operands; *reference != NULL; reference++) {
        struct error err;
        json_t *snapshot = call_snapshot("DELETE", *reference, &err);
        if (snapshot == NULL) {
            status = report_failure(&err);
            continue;
        }
        json_array_append_new(results, snapshot);
        if (!report_wants_json()) {
            report_result(NULL, *reference);
        }
    }
    if (report_wants_json()) {
        report_json(results);
    }
    return status;
}

static const struct flag create_flags[] = {
    {"disk-only", 0, NULL, "Leave the memory out, so that its sandboxes boot afresh"},
    {0},
};

static const struct command_definition *const snapshot_commands[] = {
    &(const struct command_definition){
        .name = "create",
        .operands = "SANDBOX [NAME]",
        .summary = "Save a sandbox, which runs on, and print the snapshot's id",
        .details = "Example:\n  warren snapshot create box ready\n  warren create --template ready",
        .syntax = {{create_flags}},
        .operands_min = 1,
        .operands_max = 2,
        .run = create,
    },
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List snapshots, newest first",
        .run = list,
    },
    &(const struct command_definition){
        .name = "rm",
        .alias = "delete",
        .operands = "SNAPSHOT...",
        .summary = "Delete snapshots; the sandboxes made from them run on",
        .operands_min = 1,
        .operands_max = ANY_NUMBER,
        .run = remove_each,
    },
    NULL,
};

const struct command_definition snapshot_command = {
    .name = "snapshot",
    .summary = "Take, list and delete snapshots",
    .subcommands = snapshot_commands,
};

/* Whether they are numbered depends on --count being given, not on its value, for scripts' sake. */
static bool name_children(json_t *body, const struct arguments *arguments, size_t count,
                          struct error *err)
{
    const char *stem = flag_value(arguments, "name");
    if (stem == NULL) {
        return true;
    }
    json_t *names = json_array();
    json_object_set_new(body, "names", names);
    for (size_t number = 1; number <= count; number++) {
        AUTO_FREE char *name =
            flag_given(arguments, "count") ? text_format("%s-%zu", stem, number) : text_copy(stem);
        if (json_array_append_new(names, json_string(name)) != 0) {
            return error_set(err, ERR_INVALID, "--name: `%s` is not UTF-8", stem);
        }
        if (!sandbox_check_name_is_free(name, err)) {
            return false;
        }
    }
    return true;
}

static int fork_sandbox(const struct arguments *arguments)
{
    struct error err;
    uint64_t count = 1;
    const char *given = flag_value(arguments, "count");
    if (given != NULL && (!text_to_number(given, FORK_COUNT_MAX, &count) || count == 0)) {
        error_set(&err, ERR_INVALID, "--count must be from 1 to %d", FORK_COUNT_MAX);
        return report_failure(&err);
    }
    json_auto_t *body = json_pack("{s:I}", "count", (json_int_t)count);
    if (!name_children(body, arguments, count, &err)) {
        return report_failure(&err);
    }
    json_auto_t *result = operate(arguments, ":fork", body, &err);
    if (result == NULL) {
        return report_failure(&err);
    }
    int status = 0;
    const json_t *children = json_object_get(result, "results");
    for (size_t i = 0; i < json_array_size(children); i++) {
        const json_t *child = json_array_get(children, i);
        if (json_object_get(child, "error") != NULL) {
            answer_failure(json_object_get(child, "error"), &err);
            status = report_failure(&err);
        } else if (!report_wants_json()) {
            report_result(NULL, answer_text(child, "sandbox_id"));
        }
    }
    if (report_wants_json()) {
        report_json(children);
    }
    return status;
}

static const struct flag fork_flags[] = {
    {"count", 'n', "N", "How many copies to make (default: 1)"},
    {"name", 0, "NAME", "Call the copy NAME; with --count, call them NAME-1, NAME-2 and so on"},
    {0},
};

const struct command_definition fork_command = {
    .name = "fork",
    .operands = "SANDBOX",
    .summary = "Copy a sandbox with its running processes, and print the copies' ids",
    .syntax = {{fork_flags}},
    .operands_min = 1,
    .operands_max = 1,
    .run = fork_sandbox,
};

static int checkpoint(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *result = operate(arguments, ":checkpoint", NULL, &err);
    return listing_show_one(result, "snapshot_id", &err);
}

const struct command_definition checkpoint_command = {
    .name = "checkpoint",
    .operands = "SANDBOX",
    .summary = "Mark the point that `warren rollback` returns a sandbox to",
    .operands_min = 1,
    .operands_max = 1,
    .run = checkpoint,
};

static int rollback(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *body = body_with_name(arguments, "snapshot_name", &err);
    json_auto_t *result = body == NULL ? NULL : operate(arguments, ":rollback", body, &err);
    return listing_show_one(result, "sandbox_id", &err);
}

const struct command_definition rollback_command = {
    .name = "rollback",
    .operands = "SANDBOX [SNAPSHOT]",
    .summary = "Return a sandbox to a snapshot, or to its last checkpoint",
    .operands_min = 1,
    .operands_max = 2,
    .run = rollback,
};
