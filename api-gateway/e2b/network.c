/* In E2B's order an allowance beats a denial, and what neither names is open. */
#include "network.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/core/text.h"
#include "common/policy/policy.h"
#include "header_rules.h"
#include "network/document.h"
#include "network/rule.h"
#include "network/secret_uses.h"
#include "web/fields.h"

#define ALL_TRAFFIC "0.0.0.0/0"

enum {
    LIST_MAX = 1000,
};

static const char internet_field[] = "allow_internet_access";
static const char *const egress_fields[] = {
    "allowOut", "denyOut", "rules", "dnsServers", "egressProxy", NULL,
};

struct lists {
    struct texts allowed;
    struct texts denied;
    struct texts resolvers;
};

static bool read_list(struct request *request, const json_t *options, const char *field,
                      struct texts *list, struct error *err)
{
    static const char *const none[] = {NULL};
    list->items = none;
    return field_texts(request, options, field, list, err) &&
           (list->count <= LIST_MAX ||
            error_invalid(err, field, "%s has more than %d entries", field, LIST_MAX));
}

/* The egress gateway answers DNS at every address, so these need not be opened. */
static bool check_resolvers(struct texts resolvers, struct error *err)
{
    for (size_t i = 0; i < resolvers.count; i++) {
        struct in_addr address;
        if (inet_pton(AF_INET, resolvers.items[i], &address) != 1) {
            return error_invalid(err, "dnsServers", "dnsServers takes IPv4 addresses, not '%.64s'",
                                 resolvers.items[i]);
        }
    }
    return true;
}

static bool read_rule(struct request *request, const struct lists *lists, size_t index,
                      struct egress_rule *rule, struct error *err)
{
    rule->allow = index < lists->allowed.count;
    size_t position = rule->allow ? index : index - lists->allowed.count;
    const char *field = rule->allow ? "allowOut" : "denyOut";
    const char *text = rule->allow ? lists->allowed.items[position] : lists->denied.items[position];
    rule->host = rule_host(request, text);
    rule->label = request_keep(request, text_format("%s[%zu]", field, position));
    enum host_kind kind = policy_host_kind(rule->host);
    if (!rule->allow && kind != HOST_NETWORK) {
        return error_invalid(err, field, "denyOut takes IP addresses and CIDR ranges, not '%.64s'",
                             text);
    }
    return (kind != HOST_INVALID && !text_is_empty(text)) ||
           error_invalid(err, field,
                         "allowOut takes names, *.names, IP addresses and CIDR ranges, not '%.64s'",
                         text);
}

static bool read_access(struct request *request, const json_t *options, bool allows_internet,
                        struct egress_policy *policy, struct error *err)
{
    struct lists lists = {0};
    if (!read_list(request, options, "allowOut", &lists.allowed, err) ||
        !read_list(request, options, "denyOut", &lists.denied, err) ||
        !read_list(request, options, "dnsServers", &lists.resolvers, err) ||
        !check_resolvers(lists.resolvers, err)) {
        return false;
    }
    size_t count = lists.allowed.count + lists.denied.count;
    struct egress_rule *rules = request_keep(request, NEW_ARRAY(struct egress_rule, count));
    bool allows_names = false;
    for (size_t i = 0; i < count; i++) {
        if (!read_rule(request, &lists, i, &rules[i], err)) {
            return false;
        }
        allows_names = allows_names || policy_host_kind(rules[i].host) != HOST_NETWORK;
    }
    /* All traffic is IPv6's too. Beside that, other denials add nothing. */
    policy->allow_by_default = allows_internet && !text_is_one_of(ALL_TRAFFIC, lists.denied.items);
    policy->rules =
        (struct egress_rule_list){rules, policy->allow_by_default ? count : lists.allowed.count};
    policy->resolve_any_name = rules_ask_for_dns(policy->rules, lists.resolvers);
    return !allows_names || !policy->allow_by_default ||
           error_invalid(err, "allowOut",
                         "names in allowOut need " ALL_TRAFFIC " (ALL_TRAFFIC) in denyOut, since "
                         "all else would stay open");
}

static bool read_proxy(struct request *request, const json_t *options, json_t *stored,
                       struct sandbox_network *network, struct error *err)
{
    static const char field[] = "egressProxy";
    static const char *const known[] = {"address", "username", "password", "tls", NULL};
    const json_t *proxy = field_get(options, field);
    bool wants_tls = false;
    if (!field_only(options, field, known, err) ||
        !field_bool(options, "egressProxy.tls.enabled", &wants_tls, err)) {
        return false;
    }
    if (wants_tls) {
        return error_set(err, ERR_UNSUPPORTED,
                         "egressProxy.tls is not supported: Warren speaks plain SOCKS5 to a proxy");
    }
    return proxy == NULL ||
           secret_use_proxy(request, network, proxy, field_get(stored, field), err) ||
           error_wrap(err, "%s", field);
}

static bool compile(struct request *request, const json_t *options, struct sandbox_network *network,
                    struct error *err)
{
    json_auto_t *stored = json_object();
    for (const char *const *field = egress_fields; *field != NULL; field++) {
        json_object_set_new(stored, *field, json_deep_copy(field_get(options, *field)));
    }
    json_object_set(stored, internet_field, field_get(request->json, internet_field));
    network->dialect = DIALECT_E2B;
    network->is_default = json_object_size(stored) == 0;
    bool allows_internet = true;
    return field_bool(request->json, internet_field, &allows_internet, err) &&
           read_access(request, options, allows_internet, &network->policy, err) &&
           e2b_read_header_rules(request, options, json_object_get(stored, "rules"), network,
                                 err) &&
           read_proxy(request, options, stored, network, err) &&
           policy_check(&network->policy, err) &&
           document_text(request, stored, &network->document_json, err);
}

bool e2b_read_network(struct request *request, struct sandbox_network *network, struct error *err)
{
    return compile(request, field_get(request->json, "network"), network, err) &&
           document_read_profile_changes(request, &network->profile_changes, err);
}

bool e2b_read_network_change(struct request *request, struct sandbox_network *network,
                             struct error *err)
{
    static const char *const known[] = {
        "allowOut", "denyOut", "rules", "dnsServers", "egressProxy", internet_field, NULL,
    };
    return field_only(request->json, NULL, known, err) &&
           compile(request, request->json, network, err);
}

void e2b_view_network(json_t *view, const struct sandbox_network *network)
{
    bool allows_internet = network->policy.allow_by_default;
    json_t *shown = json_object_get(view, "network");
    if (network->dialect != 0) {
        json_object_del(shown, "denyOut"); /* from before it had a policy */
    }
    if (network->dialect == DIALECT_E2B) {
        json_auto_t *stored = json_loads(network->document_json, 0, NULL);
        allows_internet = !json_is_false(json_object_get(stored, internet_field));
        json_object_del(stored, internet_field);
        json_object_update(shown, stored);
    }
    json_object_set_new(view, "allowInternetAccess", json_boolean(allows_internet));
}
