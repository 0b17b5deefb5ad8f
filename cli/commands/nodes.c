/* `warren node`: the hosts of a cluster. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    DRAIN_POLL_MS = 500,
};

static const char *status_of(const json_t *node)
{
    if (!json_is_true(json_object_get(node, "connected"))) {
        return "away";
    }
    if (json_is_true(json_object_get(node, "draining"))) {
        return answer_number(node, "sandboxes") > 0 ? "draining" : "drained";
    }
    if (json_is_true(json_object_get(node, "cordoned"))) {
        return "cordoned";
    }
    if (!text_is_empty(answer_text(node, "problem"))) {
        return "unfit";
    }
    return json_is_true(json_object_get(node, "ready")) ? "ready" : "starting";
}

static void add_confinement(struct table *table, const json_t *confinement)
{
    static const struct {
        const char *field;
        const char *word;
    } layers[] = {
        {"own_user", "uid"}, {"jail", "jail"}, {"cgroup", "cgroup"}, {"disk_limits", "io"}};
    AUTO_BUFFER words = {0};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (json_is_true(json_object_get(confinement, layers[i].field))) {
            buffer_printf(&words, "%s%s", words.size > 0 ? "," : "", layers[i].word);
        }
    }
    table_add(table, "%s", buffer_text(&words));
}

static void add_row(struct table *table, const json_t *node)
{
    AUTO_BUFFER labels = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(node, "labels"), name, value) {
        buffer_printf(&labels, "%s%s=%s", labels.size > 0 ? "," : "", name,
                      json_string_value(value));
    }
    table_add(table, "%s", answer_text(node, "name"));
    table_add(table, "%s", status_of(node));
    table_add(table, "%s/%s", answer_text(node, "vmm"), answer_text(node, "accelerator"));
    table_add(table, "%" PRId64, answer_number(node, "sandboxes"));
    table_add(table, "%s of %s",
              phrase_of_size((uint64_t)answer_number(node, "used_memory_mib") * MIB).text,
              phrase_of_size((uint64_t)answer_number(node, "memory_mib") * MIB).text);
    table_add(table, "%s", buffer_text(&labels));
    table_add(table, "%s", answer_text(node, "vmm_version"));
    table_add(table, "%s", answer_text(node, "cpu_model"));
    add_confinement(table, json_object_get(node, "confinement"));
    if (answer_number(node, "strays") > 0) {
        table_add(table, "runs %" PRId64 " unlisted sandboxes", answer_number(node, "strays"));
    } else if (text_is_empty(answer_text(node, "problem"))) {
        table_add(table, "%s", answer_text(node, "network_problem"));
    } else {
        table_add(table, "%s", answer_text(node, "problem"));
    }
}

static int list(const struct arguments *arguments)
{
    static const char *const headings[] = {"NAME",        "STATUS",  "RUNTIME",     "SANDBOXES",
                                           "MEMORY",      "LABELS",  "VMM VERSION", "CPU",
                                           "CONFINEMENT", "PROBLEM", NULL};
    return listing_show("/v1/nodes?", headings, add_row);
}

static json_t *call_node(const char *method, const char *name, const char *verb, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(name);
    AUTO_FREE char *path = text_format("/v1/nodes/%s%s", encoded, verb);
    return call_wait(&(struct call_options){.method = method, .path = path}, err);
}

static int act(const struct arguments *arguments, const char *method, const char *verb)
{
    struct error err;
    json_auto_t *node = call_node(method, arguments->operands[0], verb, &err);
    return listing_show_one(node, "name", &err);
}

static int cordon(const struct arguments *arguments)
{
    return act(arguments, "POST", ":cordon");
}

static int uncordon(const struct arguments *arguments)
{
    return act(arguments, "POST", ":uncordon");
}

static int end_strays(const struct arguments *arguments)
{
    return act(arguments, "POST", ":end_strays");
}

static int forget(const struct arguments *arguments)
{
    return act(arguments, "DELETE", "");
}

static int drain(const struct arguments *arguments)
{
    struct error err;
    const char *name = arguments->operands[0];
    json_auto_t *node = call_node("POST", name, ":drain", &err);
    while (node != NULL && answer_number(node, "sandboxes") > 0 &&
           !flag_given(arguments, "detach")) {
        report_progress("%" PRId64 " sandboxes are left", answer_number(node, "sandboxes"));
        json_decref(node);
        node = wait_for(DRAIN_POLL_MS, &err) ? call_node("GET", name, "", &err) : NULL;
    }
    report_progress_clear();
    return listing_show_one(node, "name", &err);
}

#define ON_NODE .operands = "NODE", .operands_min = 1, .operands_max = 1

static const struct flag drain_flags[] = {
    {"detach", 'd', NULL, "Return at once"},
    {0},
};

static const struct command_definition *const subcommands[] = {
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List the hosts",
        .run = list,
    },
    &(const struct command_definition){
        .name = "cordon",
        .summary = "Give a host no new sandboxes or jobs",
        .run = cordon,
        ON_NODE,
    },
    &(const struct command_definition){
        .name = "drain",
        .summary = "Cordon a host, empty its pools, and wait until it has no sandboxes",
        .syntax = {{drain_flags}},
        .run = drain,
        ON_NODE,
    },
    &(const struct command_definition){
        .name = "uncordon",
        .summary = "Let a cordoned or drained host take work again",
        .run = uncordon,
        ON_NODE,
    },
    &(const struct command_definition){
        .name = "end-strays",
        .summary = "End a host's sandboxes that Redis no longer lists",
        .run = end_strays,
        ON_NODE,
    },
    &(const struct command_definition){
        .name = "rm",
        .summary = "Forget a host that is away, and fail its sandboxes",
        .run = forget,
        ON_NODE,
    },
    NULL,
};

const struct command_definition node_command = {
    .name = "node",
    .alias = "nodes",
    .summary = "Manage the cluster's hosts",
    .subcommands = subcommands,
};
