#include "match.h"

#include <netinet/in.h>
#include <string.h>

#include "common/core/text.h"

enum {
    IPV4_MAPPED_BITS = 96,
};

static bool is_ipv4(const struct network *network)
{
    struct in6_addr address;
    memcpy(&address, network->address, sizeof(address));
    return network->prefix_bits >= IPV4_MAPPED_BITS && IN6_IS_ADDR_V4MAPPED(&address);
}

struct matcher matcher_of(const struct egress_rule *rule)
{
    struct matcher matcher = {.rule = rule, .kind = policy_host_kind(rule->host)};
    if (matcher.kind == HOST_NETWORK && network_parse(rule->host, &matcher.network) &&
        is_ipv4(&matcher.network) && matcher.network.prefix_bits == IPV4_MAPPED_BITS) {
        matcher.kind = HOST_ANY;
    }
    return matcher;
}

bool matcher_has_name(const struct matcher *matcher, const char *name)
{
    return (matcher->kind == HOST_NAME || matcher->kind == HOST_WILDCARD) && name != NULL &&
           policy_name_matches(matcher->rule->host, name);
}

bool rule_reads_requests(const struct egress_rule *rule)
{
    return rule->methods.count > 0 || !text_is_empty(rule->path);
}

static enum match match_of(bool matches)
{
    return matches ? MATCH_YES : MATCH_NO;
}

static enum match match_host(const struct matcher *matcher, const struct question *question,
                             bool trust_claims)
{
    if (matcher->kind == HOST_ANY) {
        return MATCH_YES;
    }
    if (matcher->kind != HOST_NETWORK) {
        return match_of(matcher_has_name(matcher, question->name) &&
                        (trust_claims || !question->name_is_claimed));
    }
    if (question->address == NULL) {
        return MATCH_MAYBE;
    }
    return match_of(is_ipv4(&matcher->network) == is_ipv4(question->address) &&
                    network_contains(&matcher->network, question->address->address));
}

static enum match match_port(const struct port_range_list *ports, uint16_t port)
{
    if (ports->count == 0) {
        return MATCH_YES;
    }
    for (size_t i = 0; i < ports->count; i++) {
        if (port >= ports->items[i].first && port <= ports->items[i].last) {
            return MATCH_YES;
        }
    }
    return port == 0 ? MATCH_MAYBE : MATCH_NO;
}

enum match match_destination(const struct matcher *matcher, const struct question *question,
                             bool trust_claims)
{
    enum match host = match_host(matcher, question, trust_claims);
    enum match port = match_port(&matcher->rule->ports, question->port);
    return host < port ? host : port;
}

/* Methods have a case, but not every origin minds it. */
static bool has_method(const struct texts *methods, const char *method, bool must_be_sure)
{
    for (size_t i = 0; i < methods->count; i++) {
        if ((must_be_sure ? strcmp : strcasecmp)(methods->items[i], method) == 0) {
            return true;
        }
    }
    return methods->count == 0;
}

enum match match_traffic(const struct egress_rule *rule, const struct question *question,
                         struct path *path, bool must_be_sure)
{
    if (!rule_reads_requests(rule)) {
        return MATCH_YES;
    }
    if (question->traffic != TRAFFIC_REQUEST) {
        return question->traffic == TRAFFIC_UNKNOWN ? MATCH_MAYBE : match_of(!must_be_sure);
    }
    if (!has_method(&rule->methods, question->method, must_be_sure)) {
        return MATCH_NO;
    }
    if (text_is_empty(rule->path)) {
        return MATCH_YES;
    }
    return match_of(must_be_sure ? path_is_surely_under(rule->path, path)
                                 : path_might_be_under(rule->path, path));
}
