#include "route.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/outbound/own_address.h"
#include "sniff.h"

static struct address_rule opened;

bool routes_start(struct error *err)
{
    return address_rule_parse(settings.egress_allow, &opened, err) ||
           error_wrap(err, "--egress-allow");
}

struct network network_of_ipv4(uint32_t address)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(address)};
    struct network network;
    network_of_address((struct sockaddr *)&ipv4, &network);
    return network;
}

uint32_t ipv4_of_network(const struct network *network)
{
    uint32_t address;
    memcpy(&address, network->address + IPV6_SIZE - sizeof(address), sizeof(address));
    return ntohl(address);
}

bool route_may_dial(const struct network *address, struct verdict *verdict)
{
    struct sockaddr_storage storage;
    address_of_network(address, 0, &storage);
    const struct sockaddr *dialled = (struct sockaddr *)&storage;
    struct error err;
    return address_rule_check(&opened, dialled, address_is_own(dialled), &err) ||
           verdict_refuse(verdict, "address", "%s", err.message);
}

static bool dialled_a_stand_in(const struct route *route)
{
    return stand_in_is_in_range(ipv4_of_network(&route->chosen));
}

void route_init(struct route *route, const struct sandbox *sandbox,
                const struct sockaddr_in *chosen)
{
    uint32_t address = ntohl(chosen->sin_addr.s_addr);
    *route = (struct route){.chosen = network_of_ipv4(address), .port = ntohs(chosen->sin_port)};
    const char *name =
        stand_ins_find(&sandbox->stand_ins, policy_binding(sandbox->policy), address);
    if (name != NULL) {
        route->is_by_name = true;
        host_normalise(bytes_of_text(name), route->name);
    }
}

struct question route_question(const struct route *route)
{
    struct question question = {
        .name = route->name[0] != '\0' ? route->name : NULL,
        .name_is_claimed = !route->is_by_name,
        .address = route->is_by_name ? NULL : &route->chosen,
        .port = route->port,
    };
    if (route->address_count > 0) {
        question.address = &route->addresses[0];
    }
    return question;
}

bool route_agrees(const struct route *route, const char *host, struct verdict *verdict)
{
    struct address_text chosen = address_text(&route->chosen);
    const char *own = route->name[0] != '\0' ? route->name : chosen.text;
    return host[0] == '\0' || text_equal(host, own) ||
           verdict_refuse(verdict, "name",
                          "this connection is to %.100s, and cannot ask for %.100s", own, host);
}

static bool settle_by_address(struct route *route, const struct policy *policy)
{
    route->is_settled = true;
    route->address_count = 0;
    struct question question = route_question(route);
    if (dialled_a_stand_in(route)) {
        return verdict_refuse(&route->verdict, "name", "%s stands for no name: look it up again",
                              address_text(&route->chosen).text);
    }
    if (!route_may_dial(&route->chosen, &route->verdict) ||
        !policy_judge(policy, &question, &route->verdict)) {
        return false;
    }
    route->addresses[route->address_count++] = route->chosen;
    return true;
}

void route_claim(struct route *route, const struct policy *policy, const char *host)
{
    if (route->is_by_name) {
        route->is_settled |= !route_agrees(route, host, &route->verdict);
        return;
    }
    if (policy_host_kind(host) != HOST_NAME) {
        return;
    }
    text_store(route->name, sizeof(route->name), host);
    if (settle_by_address(route, policy)) {
        return;
    }
    /* The guest may hold an address from an earlier policy, or one that the table has lost. */
    struct verdict ignored;
    enum lookup lookup = policy_judge_lookup(policy, host, &ignored);
    if (lookup == LOOKUP_STAND_IN || (lookup == LOOKUP_REAL && dialled_a_stand_in(route))) {
        route->is_by_name = true;
        route->is_settled = false;
    }
}

static bool judge_name(const struct route *route, const struct policy *policy,
                       const struct question *question, struct verdict *verdict)
{
    return policy_judge_lookup(policy, route->name, verdict) != LOOKUP_REFUSED &&
           policy_judge(policy, question, verdict);
}

static bool leaves_name_to_proxy(const struct policy *policy)
{
    return settings.egress_proxy_resolves && !policy_reads_addresses(policy);
}

bool route_settle(struct route *route, const struct policy *policy)
{
    if (!route->is_settled && route->is_by_name) {
        struct question question = route_question(route);
        route->is_settled =
            !judge_name(route, policy, &question, &route->verdict) || leaves_name_to_proxy(policy);
    } else if (!route->is_settled) {
        settle_by_address(route, policy);
    }
    return route->is_settled;
}

void route_resolve(struct route *route, const struct policy *policy,
                   const struct resolution *result, const struct error *err)
{
    if (route->is_settled) {
        return;
    }
    route->is_settled = true;
    if (err != NULL || result->count == 0) {
        route->failure = NEW(struct error);
        error_set(route->failure, ERR_UPSTREAM, "cannot resolve %s: %s", route->name,
                  err != NULL ? err->message : "it has no address");
        return;
    }
    struct question question = route_question(route);
    for (size_t i = 0; i < result->count; i++) {
        struct verdict verdict;
        question.address = &result->addresses[i];
        if (route_may_dial(question.address, &verdict) &&
            policy_judge(policy, &question, &verdict)) {
            route->addresses[route->address_count++] = result->addresses[i];
        }
        if (verdict.allowed || route->address_count == 0) {
            route->verdict = verdict;
        }
    }
}

bool route_judge(const struct route *route, const struct policy *policy, struct question question,
                 struct verdict *verdict)
{
    if (!route->verdict.allowed) {
        *verdict = route->verdict;
        return false;
    }
    if (route->address_count == 0) {
        if (route->failure == NULL && !leaves_name_to_proxy(policy)) {
            return verdict_refuse(verdict, "address", "only the proxy knows its address");
        }
        return judge_name(route, policy, &question, verdict);
    }
    for (size_t i = 0; i < route->address_count; i++) {
        question.address = &route->addresses[i];
        if (!policy_judge(policy, &question, verdict)) {
            return false;
        }
    }
    return true;
}
