/* The commands that make, show and change sandboxes. */
#include <inttypes.h>
#include <string.h>

#include "api/answer.h"
#include "api/call.h"
#include "api/sandbox.h"
#include "bodies.h"
#include "command.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "policy_body.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"
#include "terminal/table.h"

static int create(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    if (arguments->operand_count > 0) {
        error_set(
            &err, ERR_INVALID,
            "unexpected `%s`: --name names the sandbox, and --template says what it is made from",
            arguments->operands[0]);
        return report_failure(&err);
    }
    json_auto_t *body = sandbox_body(arguments, flag_value(arguments, "timeout"), &err);
    interrupt_catch();
    if (body == NULL || !sandbox_create(body, &id, &err)) {
        return report_failure(&err);
    }
    json_auto_t *sandbox = NULL;
    if (report_wants_json() && (sandbox = sandbox_get(&id, &err)) == NULL) {
        sandbox_discard(&id);
        return report_failure(&err);
    }
    report_result(sandbox, id.text);
    return 0;
}

static const struct flag create_flags[] = {
    {"timeout", 0, "TIME", "The same as --idle-timeout"},
    {0},
};

const struct command_definition create_command = {
    .name = "create",
    .summary = "Start a sandbox, and print its id",
    .details = "Example:\n  warren create --name box --cpus 2 --memory 2g",
    .syntax = {{sandbox_flags, rule_flags, network_flags, create_flags, env_flags}},
    .operands_max = ANY_NUMBER, /* so that it can say which flag was meant */
    .run = create,
};

static const struct flag list_flags[] = {
    {"state", 0, "STATE,...", "Only those in these states, such as running or paused"},
    {"template", 0, "NAME", "Only those made from this template"},
    {"name", 0, "NAME", "Only those with this name"},
    {"metadata", 'l', "KEY=VALUE", "Only those with this label; may be repeated"},
    {"quiet", 'q', NULL, "Print only their ids"},
    {0},
};

static void add_filter(struct buffer *path, const char *name, const char *value)
{
    AUTO_FREE char *encoded_name = url_encode(name);
    AUTO_FREE char *encoded_value = url_encode(value);
    const char *separator = path->data[path->size - 1] == '?' ? "" : "&";
    buffer_printf(path, "%s%s=%s", separator, encoded_name, encoded_value);
}

static json_t *fetch_filtered(const struct arguments *arguments, struct error *err)
{
    static const char *const plain_filters[] = {"state", "template", "name"};
    AUTO_BUFFER path = {0};
    buffer_append_text(&path, "/v1/sandboxes?");
    for (size_t i = 0; i < COUNT_OF(plain_filters); i++) {
        if (flag_given(arguments, plain_filters[i])) {
            add_filter(&path, plain_filters[i], flag_value(arguments, plain_filters[i]));
        }
    }
    size_t cursor = 0;
    for (const char *pair; (pair = flag_next_value(arguments, "metadata", &cursor)) != NULL;) {
        const char *equals = strchr(pair, '=');
        if (equals == NULL) {
            error_set(err, ERR_INVALID, "--metadata needs the form KEY=VALUE");
            return NULL;
        }
        AUTO_FREE char *name = text_format("metadata.%.*s", (int)(equals - pair), pair);
        add_filter(&path, name, equals + 1);
    }
    return call_list(buffer_text(&path), err);
}

static void print_table(const json_t *sandboxes)
{
    static const char *const headings[] = {"ID",   "NAME",   "STATE",   "TEMPLATE",
                                           "CPUS", "MEMORY", "CREATED", NULL};
    struct table *table = table_new(headings);
    size_t index = 0;
    const json_t *sandbox = NULL;
    json_array_foreach(sandboxes, index, sandbox) {
        const json_t *resources = json_object_get(sandbox, "resources");
        uint64_t memory = (uint64_t)answer_number(resources, "memory_mib") * MIB;
        table_add(table, "%s", answer_text(sandbox, "id"));
        table_add(table, "%s", answer_text(sandbox, "name"));
        table_add(table, "%s", answer_text(sandbox, "state"));
        table_add(table, "%s", answer_text(sandbox, "template"));
        table_add(table, "%" PRId64, answer_number(resources, "vcpu"));
        table_add(table, "%s", phrase_of_size(memory).text);
        table_add(table, "%s",
                  phrase_of_age(answer_text(sandbox, "created_at"), clock_unix_ms()).text);
    }
    table_finish(table, stdout);
}

static int list(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *sandboxes = fetch_filtered(arguments, &err);
    if (sandboxes == NULL) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        report_json(sandboxes);
    } else if (flag_given(arguments, "quiet")) {
        for (size_t i = 0; i < json_array_size(sandboxes); i++) {
            report_result(NULL, answer_text(json_array_get(sandboxes, i), "id"));
        }
    } else {
        print_table(sandboxes);
    }
    return 0;
}

const struct command_definition ls_command = {
    .name = "ls",
    .alias = "list",
    .summary = "List sandboxes, newest first",
    .syntax = {{list_flags}},
    .run = list,
};

/* Does something to a sandbox, and returns what --json shows of it. */
typedef json_t *(*action_fn)(const struct id *id, struct error *err);

/* One that fails does not keep the others from their turn. */
static int act_on_each(const struct arguments *arguments, action_fn act)
{
    int status = 0;
    json_auto_t *results = json_array();
    for (char **reference = arguments->operands; *reference != NULL; reference++) {
        struct error err;
        struct id id;
        json_t *result = sandbox_find(*reference, &id, &err) ? act(&id, &err) : NULL;
        if (result != NULL) {
            json_array_append_new(results, result);
            if (!report_wants_json()) {
                report_result(NULL, *reference);
            }
        } else if (err.code != ERR_NOT_FOUND || !flag_given(arguments, "force")) {
            status = report_failure(&err);
        }
    }
    if (report_wants_json()) {
        report_json(results);
    }
    return status;
}

static json_t *outcome(const struct id *id, const char *state)
{
    return json_pack("{s:s, s:s}", "id", id->text, "state", state);
}

static json_t *pause_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "pause", err) ? outcome(id, "paused") : NULL;
}

static json_t *resume_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "resume", err) ? outcome(id, "running") : NULL;
}

static json_t *wake_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "wake", err) ? outcome(id, "running") : NULL;
}

static json_t *suspend_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "suspend", err) ? outcome(id, "suspended") : NULL;
}

static json_t *stop_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "stop", err) ? outcome(id, "stopped") : NULL;
}

static json_t *start_one(const struct id *id, struct error *err)
{
    return sandbox_act(id, "start", err) ? outcome(id, "running") : NULL;
}

static json_t *remove_one(const struct id *id, struct error *err)
{
    return sandbox_delete(id, err) ? outcome(id, "deleted") : NULL;
}

static int pause_each(const struct arguments *arguments)
{
    return act_on_each(arguments, pause_one);
}

static int resume_each(const struct arguments *arguments)
{
    return act_on_each(arguments, resume_one);
}

static int wake_each(const struct arguments *arguments)
{
    return act_on_each(arguments, wake_one);
}

static int suspend_each(const struct arguments *arguments)
{
    return act_on_each(arguments, suspend_one);
}

static int stop_each(const struct arguments *arguments)
{
    return act_on_each(arguments, stop_one);
}

static int start_each(const struct arguments *arguments)
{
    return act_on_each(arguments, start_one);
}

static int remove_each(const struct arguments *arguments)
{
    return act_on_each(arguments, remove_one);
}

static int inspect(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    json_auto_t *sandbox =
        sandbox_find(arguments->operands[0], &id, &err) ? sandbox_get(&id, &err) : NULL;
    if (sandbox == NULL) {
        return report_failure(&err);
    }
    report_json(sandbox);
    return 0;
}

const struct command_definition inspect_command = {
    .name = "inspect",
    .operands = "SANDBOX",
    .summary = "Print all that is known of a sandbox, as JSON",
    .operands_min = 1,
    .operands_max = 1,
    .run = inspect,
};

#define ON_SANDBOXES .operands = "SANDBOX...", .operands_min = 1, .operands_max = ANY_NUMBER

const struct command_definition pause_command = {
    .name = "pause",
    .summary = "Freeze sandboxes, keeping their memory",
    .run = pause_each,
    ON_SANDBOXES,
};

const struct command_definition resume_command = {
    .name = "resume",
    .alias = "unpause",
    .summary = "Let paused sandboxes run again",
    .run = resume_each,
    ON_SANDBOXES,
};

const struct command_definition wake_command = {
    .name = "wake",
    .summary = "Let paused or suspended sandboxes run again",
    .run = wake_each,
    ON_SANDBOXES,
};

const struct command_definition suspend_command = {
    .name = "suspend",
    .summary = "Save sandboxes with their memory, and free their hosts",
    .run = suspend_each,
    ON_SANDBOXES,
};

const struct command_definition stop_command = {
    .name = "stop",
    .summary = "End sandboxes' processes, keeping their disks",
    .run = stop_each,
    ON_SANDBOXES,
};

const struct command_definition start_command = {
    .name = "start",
    .summary = "Boot stopped sandboxes from their disks",
    .run = start_each,
    ON_SANDBOXES,
};

static const struct flag remove_flags[] = {
    {"force", 'f', NULL, "Say nothing of one that does not exist"},
    {0},
};

const struct command_definition rm_command = {
    .name = "rm",
    .alias = "delete",
    .summary = "Delete sandboxes, with their processes and files",
    .details = "Example:\n  warren rm $(warren ls -q --metadata team=evals)",
    .syntax = {{remove_flags}},
    .run = remove_each,
    ON_SANDBOXES,
};
