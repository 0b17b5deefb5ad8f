#include "document.h"

#include <string.h>

#include "common/core/text.h"
#include "common/policy/policy.h"
#include "credential_rules.h"
#include "rule.h"
#include "secret_uses.h"
#include "web/fields.h"

enum {
    LIST_MAX = 1000,
    PROFILE_NAME_MAX = 64,
};

bool profile_name_is_valid(const char *name)
{
    size_t length = strlen(name);
    return length > 0 && length <= PROFILE_NAME_MAX && name[0] != '-' &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == length;
}

bool document_text(struct request *request, const json_t *document, const char **text,
                   struct error *err)
{
    *text = request_keep(request, json_dumps(document, JSON_COMPACT));
    json_auto_t *read_back = json_loads(*text, 0, NULL);
    if (read_back == NULL) {
        return error_set(err, ERR_INVALID, "it holds a NUL character");
    }
    return strlen(*text) <= POLICY_JSON_MAX ||
           error_set(err, ERR_INVALID, "a policy has at most %d bytes", POLICY_JSON_MAX);
}

/* ---- Rules ---- */

/* `owner` begins each rule's label. */
static bool read_list(struct request *request, const json_t *document, const char *field,
                      const char *owner, struct egress_rule_list *list, struct error *err)
{
    json_t *array = NULL;
    if (!field_array(document, field, &array, err)) {
        return false;
    }
    size_t count = json_array_size(array);
    if (count > LIST_MAX) {
        return error_set(err, ERR_INVALID, "%s has more than %d rules", field, LIST_MAX);
    }
    const char *name = strchr(field, '.') != NULL ? strchr(field, '.') + 1 : field;
    struct egress_rule *rules = request_keep(request, NEW_ARRAY(struct egress_rule, count));
    for (size_t i = 0; i < count; i++) {
        rules[i].allow = text_equal(name, "allow");
        rules[i].label = request_keep(request, text_format("%s%s[%zu]", owner, name, i));
        if (!rule_read(request, json_array_get(array, i), &rules[i], err)) {
            return error_wrap(err, "%s[%zu]", field, i);
        }
    }
    *list = (struct egress_rule_list){rules, count};
    return true;
}

/* SPACE's order: denied addresses, allowed addresses, denied names, allowed names. A rule for every
 * host is where it grants least. */
enum rank {
    RANK_DENIED_ADDRESS,
    RANK_ALLOWED_ADDRESS,
    RANK_DENIED_NAME,
    RANK_ALLOWED_NAME,
    RANK_COUNT,
};

static enum rank rank_of(const struct egress_rule *rule)
{
    enum host_kind kind = policy_host_kind(rule->host);
    if (rule->allow) {
        return kind == HOST_NETWORK ? RANK_ALLOWED_ADDRESS : RANK_ALLOWED_NAME;
    }
    return kind == HOST_NETWORK || kind == HOST_ANY ? RANK_DENIED_ADDRESS : RANK_DENIED_NAME;
}

static bool read_rules(struct request *request, const json_t *document,
                       struct egress_policy *policy, struct error *err)
{
    struct egress_rule_list allowed = {0};
    struct egress_rule_list denied = {0};
    if (!read_list(request, document, "egress.allow", "", &allowed, err) ||
        !read_list(request, document, "egress.deny", "", &denied, err)) {
        return false;
    }
    struct egress_rule *rules =
        request_keep(request, NEW_ARRAY(struct egress_rule, allowed.count + denied.count));
    policy->rules = (struct egress_rule_list){rules, 0};
    for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
        bool allows = rank == RANK_ALLOWED_ADDRESS || rank == RANK_ALLOWED_NAME;
        const struct egress_rule_list *list = allows ? &allowed : &denied;
        for (size_t i = 0; i < list->count; i++) {
            if (rank_of(&list->items[i]) == rank) {
                rules[policy->rules.count++] = list->items[i];
            }
        }
    }
    policy->resolve_any_name = rules_ask_for_dns(policy->rules, (struct texts){0});
    return true;
}

/* ---- What policies and ceilings share ---- */

static bool read_choices(const json_t *document, struct egress_policy *policy, struct error *err)
{
    const char *version = "v1";
    const char *action = "deny";
    const char *inspection = tls_inspection_name(INSPECT_NAMED);
    if (!field_text(document, "version", &version, err) ||
        !field_text(document, "egress.default_action", &action, err) ||
        !field_bool(document, "egress.resolve_any_name", &policy->resolve_any_name, err) ||
        !field_text(document, "tls_interception", &inspection, err)) {
        return false;
    }
    policy->allow_by_default = text_equal(action, "allow");
    policy->inspection = tls_inspection_parse(inspection);
    return (text_equal(version, "v1") || error_set(err, ERR_INVALID, "the only version is v1")) &&
           (policy->allow_by_default || text_equal(action, "deny") ||
            error_set(err, ERR_INVALID, "egress.default_action must be allow or deny")) &&
           (policy->inspection != 0 ||
            error_set(err, ERR_INVALID, "tls_interception must be auto, on or off"));
}

static bool read_limits(const json_t *document, struct egress_limits *limits, struct error *err)
{
    static const char *const known[] = {
        "connections", "bytes_per_second", "lookups_per_second", "idle_timeout", NULL,
    };
    return field_only(document, "limits", known, err) &&
           field_number(document, "limits.connections", 1, UINT32_MAX, &limits->connections, err) &&
           field_number(document, "limits.bytes_per_second", 1, (uint64_t)UINT32_MAX * KIB,
                        &limits->bytes_per_second, err) &&
           field_number(document, "limits.lookups_per_second", 1, UINT32_MAX,
                        &limits->lookups_per_second, err) &&
           field_duration(document, "limits.idle_timeout", &limits->idle_ms, err);
}

static bool read_access(struct request *request, const json_t *document,
                        struct egress_policy *policy, struct error *err)
{
    static const char *const known[] = {
        "default_action", "allow", "deny", "resolve_any_name", NULL,
    };
    return field_only(document, "egress", known, err) &&
           read_rules(request, document, policy, err) && read_choices(document, policy, err) &&
           read_list(request, document, "tls_interception_exemptions", "", &policy->exemptions,
                     err) &&
           read_limits(document, &policy->limits, err);
}

/* A null field counts as absent, so none is stored or shown. The parser has bounded the depth. */
static json_t *copy_without_nulls(const json_t *value)
{
    if (json_is_array(value)) {
        json_t *items = json_array();
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_array_append_new(items, copy_without_nulls(json_array_get(value, i)));
        }
        return items;
    }
    if (!json_is_object(value)) {
        return json_deep_copy(value);
    }
    json_t *fields = json_object();
    const char *key = NULL;
    json_t *field = NULL;
    json_object_foreach((json_t *)value, key, field) {
        if (!json_is_null(field)) {
            json_object_set_new(fields, key, copy_without_nulls(field));
        }
    }
    return fields;
}

/* A copy that spells out the defaults. */
static json_t *complete(struct request *request, const json_t *document)
{
    json_t *copy = request_keep_json(request, copy_without_nulls(document));
    if (field_get(copy, "egress") == NULL) {
        json_object_set_new(copy, "egress", json_object());
    }
    json_auto_t *outer = json_pack("{s:s, s:s}", "version", "v1", "tls_interception", "auto");
    json_auto_t *inner = json_pack("{s:s, s:[], s:[]}", "default_action", "deny", "allow", "deny");
    json_object_update_missing(copy, outer);
    json_object_update_missing(json_object_get(copy, "egress"), inner);
    return copy;
}

/* ---- A sandbox's policy ---- */

static bool read_profile_names(struct request *request, const json_t *document, struct texts *names,
                               struct error *err)
{
    if (!field_texts(request, document, "profiles", names, err)) {
        return false;
    }
    for (size_t i = 0; i < names->count; i++) {
        if (!profile_name_is_valid(names->items[i])) {
            return error_set(err, ERR_INVALID, "there is no profile `%.64s`", names->items[i]);
        }
    }
    return names->count <= PROFILES_MAX ||
           error_set(err, ERR_INVALID, "profiles has more than %d names", PROFILES_MAX);
}

static bool read_proxy(struct request *request, const json_t *document, json_t *stored,
                       struct sandbox_network *network, struct error *err)
{
    static const char field[] = "upstream_proxy";
    static const char *const known[] = {"address", "username", "password", NULL};
    const json_t *proxy = field_get(document, field);
    return field_only(document, field, known, err) &&
           (proxy == NULL ||
            secret_use_proxy(request, network, proxy, field_get(stored, field), err) ||
            error_wrap(err, "%s", field));
}

static bool read_policy(struct request *request, const json_t *document,
                        struct sandbox_network *network, struct error *err)
{
    static const char *const known[] = {
        "version",
        "egress",
        "tls_interception",
        "tls_interception_exemptions",
        "network_credential_rules",
        "limits",
        "profiles",
        "upstream_proxy",
        NULL,
    };
    network->dialect = DIALECT_NATIVE;
    if (!field_only_in(document, "a policy", known, err)) {
        return false;
    }
    json_t *stored = complete(request, document);
    return read_access(request, document, &network->policy, err) &&
           credential_rules_read(request, document, network, err) &&
           read_profile_names(request, document, &network->profiles, err) &&
           read_proxy(request, document, stored, network, err) &&
           policy_check(&network->policy, err) &&
           document_text(request, stored, &network->document_json, err);
}

bool document_read_policy(struct request *request, const json_t *body, const char *field,
                          struct sandbox_network *network, struct error *err)
{
    json_t *document = NULL;
    if (!field_object(body, field, &document, err)) {
        return false;
    }
    if (document == NULL || read_policy(request, document, network, err)) {
        return true;
    }
    error_wrap(err, "%s", field);
    return error_detail(err, field);
}

bool document_read_profile_changes(struct request *request, struct texts *changes,
                                   struct error *err)
{
    static const char name[] = "X-Space-Egress-Profiles";
    const char *header = request_header(request, PROFILES_HEADER);
    if (header == NULL) {
        return true;
    }
    const char **items = request_keep(request, NEW_ARRAY(const char *, PROFILES_MAX));
    char *rest = request_keep(request, text_copy(header));
    *changes = (struct texts){items, 0};
    for (const char *token; (token = strsep(&rest, " \t,")) != NULL;) {
        if (text_is_empty(token)) {
            continue;
        }
        if (strchr("+-", token[0]) == NULL || !profile_name_is_valid(token + 1) ||
            changes->count == PROFILES_MAX) {
            return error_invalid(err, name, "%s takes up to %d of +NAME and -NAME, not '%.64s'",
                                 name, PROFILES_MAX, token);
        }
        items[changes->count++] = token;
    }
    return true;
}

bool document_read_create(struct request *request, const json_t *body,
                          struct sandbox_network *network, struct error *err)
{
    network->is_default = field_get(body, "network_policy") == NULL;
    return document_read_policy(request, body, "network_policy", network, err) &&
           document_read_profile_changes(request, &network->profile_changes, err);
}

bool document_read_change(struct request *request, const json_t *body,
                          struct sandbox_network *network, struct error *err)
{
    static const char field[] = "network_policy";
    static const char *const known[] = {"mode", "policy", NULL};
    const char *mode = NULL;
    if (!field_text(body, "network_policy.mode", &mode, err)) {
        return false;
    }
    bool has_policy = field_get(body, "network_policy.policy") != NULL;
    if (field_get(body, field) == NULL) {
        return true;
    }
    if (!text_equal(mode, has_policy ? "set" : "inherit_template_default")) {
        return error_invalid(err, field,
                             "%s must be {\"mode\": \"set\", \"policy\": {...}} or {\"mode\": "
                             "\"inherit_template_default\"}",
                             field);
    }
    network->dialect = DIALECT_NATIVE; /* with no document and no rule, that is the default */
    return field_only(body, field, known, err) &&
           document_read_policy(request, body, "network_policy.policy", network, err);
}

/* ---- Operators' documents ---- */

bool document_read_ceiling(struct request *request, const json_t *document,
                           struct operator_policy *ceiling, struct error *err)
{
    static const char *const known[] = {
        "version", "egress", "tls_interception", "tls_interception_exemptions", "limits", NULL,
    };
    ceiling->policy.label =
        ceiling->kind == KIND_KEY_CEILING ? "key's ceiling" : "tenant's ceiling";
    return field_only_in(document, "a ceiling", known, err) &&
           read_access(request, document, &ceiling->policy, err) &&
           policy_check(&ceiling->policy, err) &&
           document_text(request, complete(request, document), &ceiling->document_json, err);
}

bool document_read_profile(struct request *request, const json_t *document,
                           struct operator_policy *profile, struct error *err)
{
    static const char exemptions[] = "tls_interception_exemptions";
    static const char *const known[] = {"name", "default", "allow", exemptions, NULL};
    AUTO_FREE char *owner = text_format("profile %s: ", profile->name);
    struct egress_policy *policy = &profile->policy;
    json_auto_t *stored =
        json_pack("{s:n, s:b, s:[], s:[]}", "name", "default", false, "allow", exemptions);
    json_object_update_new(stored, copy_without_nulls(document));
    json_object_set_new(stored, "name", json_string(profile->name));
    return field_only_in(document, "a profile", known, err) &&
           field_bool(document, "default", &profile->is_default, err) &&
           read_list(request, document, "allow", owner, &policy->rules, err) &&
           read_list(request, document, exemptions, owner, &policy->exemptions, err) &&
           policy_check(policy, err) &&
           document_text(request, stored, &profile->document_json, err);
}
