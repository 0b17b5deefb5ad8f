/* `warren tenant` and `warren key`. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "terminal/report.h"

static const struct {
    const char *flag;
    const char *field;
} limit_names[] = {
    {"sandboxes", "sandboxes"},
    {"cpus", "vcpus"},
    {"memory-mib", "memory_mib"},
    {"rate", "requests_per_second"},
    {"total-sandboxes", "total_sandboxes"},
};

static void add_tenant_row(struct table *table, const json_t *tenant)
{
    table_add(table, "%s", answer_text(tenant, "name"));
    for (size_t i = 0; i < COUNT_OF(limit_names); i++) {
        const json_t *usage = json_object_get(tenant, "usage");
        const char *field = limit_names[i].field;
        int64_t limit = answer_number(json_object_get(tenant, "limits"), field);
        AUTO_BUFFER cell = {0};
        if (json_object_get(usage, field) != NULL) {
            buffer_printf(&cell, "%" PRId64 "%s", answer_number(usage, field), limit ? " of " : "");
        }
        if (limit != 0) {
            buffer_printf(&cell, "%" PRId64, limit);
        }
        table_add(table, "%s", buffer_text(&cell));
    }
}

static int list_tenants(const struct arguments *arguments)
{
    static const char *const headings[] = {"NAME", "SANDBOXES",       "CPUS", "MEMORY MIB",
                                           "RATE", "TOTAL SANDBOXES", NULL};
    return listing_show("/v1/tenants?", headings, add_tenant_row);
}

static bool apply_limit_flags(const struct arguments *arguments, json_t *limits, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(limit_names); i++) {
        const char *text = flag_value(arguments, limit_names[i].flag);
        uint64_t number = 0;
        if (text_equal(text, "none")) {
            json_object_del(limits, limit_names[i].field);
        } else if (text_to_number(text, INT64_MAX, &number)) {
            json_object_set_new(limits, limit_names[i].field, json_integer((json_int_t)number));
        } else if (text != NULL) {
            return error_set(err, ERR_INVALID, "--%s takes a number, or `none`",
                             limit_names[i].flag);
        }
    }
    return true;
}

static int set_tenant(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *name = url_encode(arguments->operands[0]);
    AUTO_FREE char *path = text_format("/v1/tenants/%s", name);
    json_auto_t *old = call_wait(&(struct call_options){.method = "GET", .path = path}, &err);
    if (old == NULL && err.code != ERR_NOT_FOUND) {
        return report_failure(&err);
    }
    json_t *limits = old == NULL ? json_object() : json_incref(json_object_get(old, "limits"));
    json_auto_t *body = json_pack("{s:o}", "limits", limits);
    json_auto_t *tenant = NULL;
    if (apply_limit_flags(arguments, limits, &err)) {
        tenant =
            call_wait(&(struct call_options){.method = "PUT", .path = path, .body = body}, &err);
    }
    return listing_show_one(tenant, "name", &err);
}

static const struct flag limit_flags[] = {
    {"sandboxes", 0, "N", "Sandboxes and running jobs at once"},
    {"cpus", 0, "N", "Their vCPUs together"},
    {"memory-mib", 0, "N", "Their memory together"},
    {"rate", 0, "N", "API requests a second"},
    {"total-sandboxes", 0, "N", "Sandboxes in any state, suspended and stopped ones too"},
    {0},
};

static const struct command_definition *const tenant_commands[] = {
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List tenants, with their usage and limits",
        .run = list_tenants,
    },
    &(const struct command_definition){
        .name = "set",
        .alias = "create",
        .operands = "NAME",
        .summary = "Make a tenant, or change its limits",
        .details = "A limit that is not given stays as it is, and `none` lifts it.\n\n"
                   "Example:\n  warren tenant set evals --sandboxes 200 --rate 500",
        .syntax = {{limit_flags}},
        .operands_min = 1,
        .operands_max = 1,
        .run = set_tenant,
    },
    NULL,
};

const struct command_definition tenant_command = {
    .name = "tenant",
    .summary = "Manage tenants and their quotas",
    .subcommands = tenant_commands,
};

static void add_key_row(struct table *table, const json_t *key)
{
    table_add(table, "%s", answer_text(key, "id"));
    table_add(table, "%s", answer_text(key, "name"));
    table_add(table, "%s", answer_text(key, "tenant"));
    table_add(table, "%s", answer_text(key, "role"));
    table_add(table, "%s", phrase_of_age(answer_text(key, "created_at"), clock_unix_ms()).text);
}

static int list_keys(const struct arguments *arguments)
{
    static const char *const headings[] = {"ID", "NAME", "TENANT", "ROLE", "CREATED", NULL};
    AUTO_FREE char *path = listing_path("/v1/keys?", arguments);
    return listing_show(path, headings, add_key_row);
}

static int create_key(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *body =
        json_pack("{s:s*, s:s*, s:s*}", "name", flag_value(arguments, "name"), "tenant",
                  flag_value(arguments, "tenant"), "role", flag_value(arguments, "role"));
    json_auto_t *key = NULL;
    /* A flag that is not UTF-8 is left out above, and must not pass for a default. */
    if (json_object_size(body) != (size_t)flag_given(arguments, "name") +
                                      flag_given(arguments, "tenant") +
                                      flag_given(arguments, "role")) {
        error_set(&err, ERR_INVALID, "the name, tenant and role must be UTF-8");
    } else {
        key = call_wait(&(struct call_options){"POST", "/v1/keys", .body = body}, &err);
    }
    return listing_show_one(key, "secret", &err);
}

static int revoke_key(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *id = url_encode(arguments->operands[0]);
    AUTO_FREE char *path = text_format("/v1/keys/%s", id);
    json_auto_t *key = call_wait(&(struct call_options){.method = "DELETE", .path = path}, &err);
    return listing_show_one(key, "id", &err);
}

static const struct flag key_flags[] = {
    {"name", 0, "TEXT", "What it is for"},
    {"role", 0, "ROLE", "member (the default), admin or operator"},
    {0},
};

static const struct command_definition *const key_commands[] = {
    &(const struct command_definition){
        .name = "create",
        .summary = "Make an API key, and print it, this once",
        .syntax = {{key_flags, tenant_flags}},
        .run = create_key,
    },
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List API keys",
        .syntax = {{tenant_flags}},
        .run = list_keys,
    },
    &(const struct command_definition){
        .name = "revoke",
        .alias = "rm",
        .operands = "ID",
        .summary = "Revoke an API key",
        .operands_min = 1,
        .operands_max = 1,
        .run = revoke_key,
    },
    NULL,
};

const struct command_definition key_command = {
    .name = "key",
    .summary = "Manage API keys",
    .subcommands = key_commands,
};
