/* Rules are passed on as they were typed. The gateway reads them, so that there is one syntax. */
#include "policy_body.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "job_file.h"
#include "secret_flag.h"

static const char allow_help[] = "Allow a name, *.name, address or CIDR range; may be repeated";
static const char deny_help[] = "Deny one, in spite of --allow; may be repeated";

const struct flag list_of_rules_flags[] = {
    {"allow", 0, "RULE", allow_help},
    {"deny", 0, "RULE", deny_help},
    {0},
};

const struct flag rule_flags[] = {
    {"allow", 0, "RULE", allow_help},
    {"deny", 0, "RULE", deny_help},
    {"policy", 0, "FILE", "A whole network policy in JSON, to which the flags add"},
    {0},
};

const struct flag network_flags[] = {
    {"secret", 0, "NAME[@HOST]", "Have a secret set in requests to a host; may be repeated"},
    {"profile", 0, "NAME", "Allow what one of the operator's profiles does; may be repeated"},
    {"no-inspect", 0, "HOST", "Leave the TLS of a host alone, or with `all` of every host"},
    {0},
};

static json_t *parse_policy(struct bytes text, struct error *err)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    size_t mark_size = strlen(utf8_mark);
    while (text.size >= mark_size && memcmp(text.data, utf8_mark, mark_size) == 0) {
        text = bytes_after(text, mark_size);
    }
    if (text.size == 0) {
        error_set(err, ERR_INVALID, "it is empty");
        return NULL;
    }
    json_error_t problem;
    json_auto_t *policy =
        json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (policy == NULL) {
        bool is_utf8 = json_error_code(&problem) != json_error_invalid_utf8;
        error_set(err, ERR_INVALID, "line %d: %s: %s", problem.line,
                  is_utf8 ? "this is not JSON" : "this is not UTF-8", problem.text);
    } else if (!json_is_object(policy)) {
        error_set(err, ERR_INVALID, "a policy is one JSON object");
    } else {
        return json_incref(policy);
    }
    return NULL;
}

static json_t *read_policy(const char *path, struct error *err)
{
    if (path == NULL) {
        return json_object();
    }
    AUTO_BUFFER text = {0};
    json_t *policy =
        job_file_read(path, &text, err) ? parse_policy(buffer_bytes(&text), err) : NULL;
    if (policy == NULL) {
        error_wrap(err, "--policy %s", path);
    }
    return policy;
}

/* The member of that name, which is added if it is missing. Takes the reference to `empty`. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    json_t *present = json_object_get(object, key);
    if (present != NULL && !json_is_null(present)) {
        json_decref(empty);
        return present;
    }
    return json_object_set_new(object, key, empty) == 0 ? empty : NULL;
}

bool policy_append_values(json_t *array, const struct arguments *arguments, const char *flag,
                          struct error *err)
{
    if (!json_is_array(array)) {
        return error_set(err, ERR_INVALID, "--%s: the policy's file has no array for it", flag);
    }
    size_t cursor = 0;
    for (const char *value; (value = flag_next_value(arguments, flag, &cursor)) != NULL;) {
        AUTO_FREE char *copy = text_copy(value);
        char *rest = copy;
        /* In "GET,HEAD example.com" the commas are the rule's own. */
        bool has_methods = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ,") == strcspn(value, " ") &&
                           strchr(value, ' ') != NULL;
        for (const char *item; (item = strsep(&rest, has_methods ? "" : ",")) != NULL;) {
            if (json_array_append_new(array, json_string(item + strspn(item, " "))) != 0) {
                return error_set(err, ERR_INVALID, "--%s: `%s` is not UTF-8", flag, value);
            }
        }
    }
    return true;
}

static json_t *rule_list(json_t *policy, const char *action)
{
    return member(member(policy, "egress", json_object()), action, json_array());
}

static bool add_rules(json_t *policy, const struct arguments *arguments, const char *action,
                      struct error *err)
{
    return !flag_given(arguments, action) ||
           policy_append_values(rule_list(policy, action), arguments, action, err);
}

static bool add_list(json_t *policy, const char *key, const struct arguments *arguments,
                     const char *flag, struct error *err)
{
    return !flag_given(arguments, flag) ||
           policy_append_values(member(policy, key, json_array()), arguments, flag, err);
}

static bool add_exemptions(json_t *policy, const struct arguments *arguments, struct error *err)
{
    if (text_equal(flag_value(arguments, "no-inspect"), "all")) {
        json_object_set_new(policy, "tls_interception", json_string("off"));
        return true;
    }
    return add_list(policy, "tls_interception_exemptions", arguments, "no-inspect", err);
}

static bool add_secrets(json_t *policy, json_t *env, const struct arguments *arguments,
                        struct error *err)
{
    /* A secret must not widen what the user has spelled out. */
    bool allows_hosts = !flag_given(arguments, "allow") && !flag_given(arguments, "policy");
    size_t cursor = 0;
    for (const char *value; (value = flag_next_value(arguments, "secret", &cursor)) != NULL;) {
        struct secret_uses uses = {
            .rules = member(policy, "network_credential_rules", json_array()),
            .allowed = allows_hosts ? rule_list(policy, "allow") : NULL,
            .env = env,
        };
        if (!secret_flag_read(value, &uses, err)) {
            return error_wrap(err, "--secret");
        }
    }
    return true;
}

static bool add_flags(json_t *policy, json_t *env, const struct arguments *arguments,
                      struct error *err)
{
    return add_rules(policy, arguments, "allow", err) &&
           add_rules(policy, arguments, "deny", err) &&
           add_list(policy, "profiles", arguments, "profile", err) &&
           add_exemptions(policy, arguments, err) && add_secrets(policy, env, arguments, err);
}

bool policy_extend(json_t *policy, const struct arguments *arguments, struct error *err)
{
    return add_flags(policy, NULL, arguments, err);
}

static json_t *make_policy(const struct arguments *arguments, json_t *env, struct error *err)
{
    json_auto_t *policy = read_policy(flag_value(arguments, "policy"), err);
    return policy != NULL && add_flags(policy, env, arguments, err) ? json_incref(policy) : NULL;
}

json_t *policy_body(const struct arguments *arguments, struct error *err)
{
    return make_policy(arguments, NULL, err);
}

static bool is_any_given(const struct arguments *arguments, const struct flag *flags)
{
    while (flags->name != NULL && !flag_given(arguments, flags->name)) {
        flags++;
    }
    return flags->name != NULL;
}

bool policy_add_to(json_t *body, const struct arguments *arguments, struct error *err)
{
    if (!is_any_given(arguments, rule_flags) && !is_any_given(arguments, network_flags)) {
        return true;
    }
    json_t *policy = make_policy(arguments, member(body, "env", json_object()), err);
    return json_object_set_new(body, "network_policy", policy) == 0;
}
