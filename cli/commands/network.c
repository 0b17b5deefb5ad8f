/* `warren policy`, `warren profile` and `warren ceiling`. */
#include "api/answer.h"
#include "api/call.h"
#include "api/sandbox.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "policy_body.h"
#include "terminal/report.h"

/* A document is shown as JSON even without --json, in the form that --policy takes. */
static int show_document(const char *path)
{
    struct error err;
    json_auto_t *document = call_wait(&(struct call_options){.method = "GET", .path = path}, &err);
    if (document == NULL) {
        return report_failure(&err);
    }
    report_json(document);
    return report_finish();
}

static int change(const char *method, const char *path, const json_t *body, const char *subject)
{
    struct error err;
    json_auto_t *answer = call_wait(&(struct call_options){method, path, .body = body}, &err);
    if (answer == NULL) {
        return report_failure(&err);
    }
    report_result(answer, subject);
    return report_finish();
}

/* ---- A sandbox's policy ---- */

static int show_policy(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    if (!sandbox_find(arguments->operands[0], &id, &err)) {
        return report_failure(&err);
    }
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/network-policy", id.text);
    return show_document(path);
}

static int replace_policy(const struct id *id, json_t *policy)
{
    struct error err;
    json_auto_t *body =
        json_pack("{s:{s:s, s:O}}", "network_policy", "mode", "set", "policy", policy);
    if (!sandbox_update(id, body, &err)) {
        return report_failure(&err);
    }
    report_result(policy, id->text);
    return report_finish();
}

static int set_policy(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    json_auto_t *policy = policy_body(arguments, &err);
    if (policy == NULL || !sandbox_find(arguments->operands[0], &id, &err)) {
        return report_failure(&err);
    }
    return replace_policy(&id, policy);
}

/* The API hides a proxy's password, and has no native form for all of E2B's options. Sending such a
 * policy back would lose them. */
static json_t *fetch_whole_policy(const struct id *id, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/network-policy", id->text);
    json_auto_t *policy = call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    if (policy == NULL) {
        return err->code == ERR_NOT_FOUND ? json_object() : NULL;
    }
    if (json_object_get(policy, "e2b") != NULL ||
        !answer_is(json_object_get(policy, "upstream_proxy"), "username", "")) {
        error_set(err, ERR_INVALID,
                  "this policy has E2B's options or a proxy's login, which cannot be read back: "
                  "replace it with `warren policy set`");
        return NULL;
    }
    return json_incref(policy);
}

static int add_to_policy(const struct arguments *arguments)
{
    struct error err;
    struct id id;
    if (!sandbox_find(arguments->operands[0], &id, &err)) {
        return report_failure(&err);
    }
    json_auto_t *policy = fetch_whole_policy(&id, &err);
    if (policy == NULL || !policy_extend(policy, arguments, &err)) {
        return report_failure(&err);
    }
    return replace_policy(&id, policy);
}

static const struct command_definition *const policy_commands[] = {
    &(const struct command_definition){
        .name = "show",
        .alias = "get",
        .operands = "SANDBOX",
        .summary = "Print a sandbox's network policy",
        .operands_min = 1,
        .operands_max = 1,
        .run = show_policy,
    },
    &(const struct command_definition){
        .name = "add",
        .operands = "SANDBOX",
        .summary = "Add to a sandbox's network policy",
        .details = "It reads the policy and sets it again, so do not run two at once.\n\n"
                   "Example:\n  warren policy add box --allow files.pythonhosted.org",
        .syntax = {{list_of_rules_flags, network_flags}},
        .operands_min = 1,
        .operands_max = 1,
        .run = add_to_policy,
    },
    &(const struct command_definition){
        .name = "set",
        .operands = "SANDBOX",
        .summary = "Replace a sandbox's network policy",
        .details = "It is in force when this returns. With no flags, it allows nothing.\n\n"
                   "Example:\n  warren policy set box --allow pypi.org,files.pythonhosted.org",
        .syntax = {{rule_flags, network_flags}},
        .operands_min = 1,
        .operands_max = 1,
        .run = set_policy,
    },
    NULL,
};

const struct command_definition policy_command = {
    .name = "policy",
    .summary = "Show or change what a sandbox may reach",
    .subcommands = policy_commands,
};

/* ---- Profiles ---- */

static char *profile_path(const struct arguments *arguments)
{
    AUTO_FREE char *name = url_encode(arguments->operands[0]);
    return text_format("/v1/egress-profiles/%s", name);
}

static int set_profile(const struct arguments *arguments)
{
    struct error err;
    json_t *allowed = json_array();
    json_t *exempt = json_array();
    json_auto_t *body = json_pack("{s:b, s:o, s:o}", "default", flag_given(arguments, "default"),
                                  "allow", allowed, "tls_interception_exemptions", exempt);
    if (!policy_append_values(allowed, arguments, "allow", &err) ||
        !policy_append_values(exempt, arguments, "no-inspect", &err)) {
        return report_failure(&err);
    }
    AUTO_FREE char *path = profile_path(arguments);
    return change("PUT", path, body, arguments->operands[0]);
}

static int remove_profile(const struct arguments *arguments)
{
    AUTO_FREE char *path = profile_path(arguments);
    return change("DELETE", path, NULL, arguments->operands[0]);
}

static void add_profile_row(struct table *table, const json_t *profile)
{
    AUTO_BUFFER cell = {0};
    const json_t *rules = json_object_get(profile, "allow");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        AUTO_FREE char *spelled = json_is_string(rule) ? text_copy(json_string_value(rule))
                                                       : json_dumps(rule, JSON_ENCODE_ANY);
        buffer_printf(&cell, "%s%s", i > 0 ? ", " : "", spelled);
    }
    table_add(table, "%s", answer_text(profile, "name"));
    table_add(table, "%s", json_is_true(json_object_get(profile, "default")) ? "yes" : "no");
    table_add(table, "%s", buffer_text(&cell));
}

static int list_profiles(const struct arguments *arguments)
{
    static const char *const headings[] = {"NAME", "DEFAULT", "ALLOWS", NULL};
    return listing_show("/v1/egress-profiles?", headings, add_profile_row);
}

static const struct flag profile_flags[] = {
    {"allow", 0, "RULE", "What it allows; may be repeated"},
    {"no-inspect", 0, "HOST", "Leave the TLS of this host alone; may be repeated"},
    {"default", 0, NULL, "Give it to every new sandbox that does not decline it"},
    {0},
};

static const struct command_definition *const profile_commands[] = {
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List the profiles",
        .run = list_profiles,
    },
    &(const struct command_definition){
        .name = "set",
        .alias = "create",
        .operands = "NAME",
        .summary = "Make a profile, or replace it",
        .details = "Example:\n  warren profile set pypi --allow pypi.org,files.pythonhosted.org",
        .syntax = {{profile_flags}},
        .operands_min = 1,
        .operands_max = 1,
        .run = set_profile,
    },
    &(const struct command_definition){
        .name = "rm",
        .alias = "delete",
        .operands = "NAME",
        .summary = "Delete a profile, and withdraw what it allowed",
        .operands_min = 1,
        .operands_max = 1,
        .run = remove_profile,
    },
    NULL,
};

const struct command_definition profile_command = {
    .name = "profile",
    .summary = "Manage named lists of what sandboxes may reach",
    .subcommands = profile_commands,
};

/* ---- Ceilings ---- */

static int call_on_ceiling(const char *method, const struct arguments *arguments)
{
    struct error err;
    const char *tenant = flag_value(arguments, "tenant");
    const char *key = flag_value(arguments, "key");
    if ((tenant == NULL) == (key == NULL)) {
        error_set(&err, ERR_INVALID, "say whose ceiling, with either --tenant or --key");
        return report_failure(&err);
    }
    const char *owner = tenant != NULL ? tenant : key;
    AUTO_FREE char *name = url_encode(owner);
    AUTO_FREE char *path =
        text_format("/v1/%s/%s/network-ceiling", tenant != NULL ? "tenants" : "keys", name);
    if (text_equal(method, "GET")) {
        return show_document(path);
    }
    if (text_equal(method, "DELETE")) {
        return change(method, path, NULL, owner);
    }
    json_auto_t *body = policy_body(arguments, &err);
    return body == NULL ? report_failure(&err) : change(method, path, body, owner);
}

static int show_ceiling(const struct arguments *arguments)
{
    return call_on_ceiling("GET", arguments);
}

static int set_ceiling(const struct arguments *arguments)
{
    return call_on_ceiling("PUT", arguments);
}

static int remove_ceiling(const struct arguments *arguments)
{
    return call_on_ceiling("DELETE", arguments);
}

static const struct flag owner_flags[] = {
    {"tenant", 0, "NAME", "The ceiling of this tenant"},
    {"key", 0, "ID", "The ceiling of this API key"},
    {0},
};

static const struct command_definition *const ceiling_commands[] = {
    &(const struct command_definition){
        .name = "show",
        .alias = "get",
        .summary = "Print a ceiling",
        .syntax = {{owner_flags}},
        .run = show_ceiling,
    },
    &(const struct command_definition){
        .name = "set",
        .summary = "Set or replace a ceiling, for running sandboxes too",
        .details = "Examples:\n  warren ceiling set --tenant evals --allow '*.example.com'\n"
                   "  warren ceiling set --tenant evals --allow '*' --deny pastebin.com",
        .syntax = {{owner_flags, rule_flags}},
        .run = set_ceiling,
    },
    &(const struct command_definition){
        .name = "rm",
        .alias = "delete",
        .summary = "Lift a ceiling",
        .syntax = {{owner_flags}},
        .run = remove_ceiling,
    },
    NULL,
};

const struct command_definition ceiling_command = {
    .name = "ceiling",
    .summary = "Limit what a tenant's or a key's sandboxes can be allowed",
    .subcommands = ceiling_commands,
};
