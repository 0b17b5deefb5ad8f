/* Where a connection leads, and whether it may.
 *
 * By name, it leads to the gateway's own answer for that name, whatever address the guest dialled.
 * By address, it leads to that address, and any name is only the guest's claim. */
#pragma once

#include "sandbox.h"

struct route {
    char name[HOST_NAME_SIZE_MAX + 1]; /* or "" */
    bool is_by_name;
    struct network chosen; /* by the guest */
    uint16_t port;

    /* Once it is settled, either it is refused, or it has failed, or it has addresses to try, or
     * its name is left to the operator's proxy. */
    bool is_settled;
    struct verdict verdict;
    struct error *failure; /* owned, or NULL */
    struct network addresses[RESOLVED_ADDRESSES_MAX];
    size_t address_count;
};

/* Reads --egress-allow. */
bool routes_start(struct error *err);

/* Whether any policy can open the address. It fills `verdict` only to refuse. */
bool route_may_dial(const struct network *address, struct verdict *verdict);

/* IPv4 addresses, in host order. */
struct network network_of_ipv4(uint32_t address);
uint32_t ipv4_of_network(const struct network *network);

/* Takes the name of the stand-in that the guest dialled, if it is one. */
void route_init(struct route *route, const struct sandbox *sandbox,
                const struct sockaddr_in *chosen);

/* Takes note of a normalised SNI or Host. It can refuse a route by name, or turn one by address
 * that would be refused into one by name, which is then unsettled. */
void route_claim(struct route *route, const struct policy *policy, const char *host);

/* Settles the route if that needs no lookup, and returns whether it is settled. */
bool route_settle(struct route *route, const struct policy *policy);

/* Settles it with the outcome of that lookup. */
void route_resolve(struct route *route, const struct policy *policy,
                   const struct resolution *result, const struct error *err);

/* A question about the route, with its first address. */
struct question route_question(const struct route *route);

/* Asks `question` of every address that a settled route may lead to. */
bool route_judge(const struct route *route, const struct policy *policy, struct question question,
                 struct verdict *verdict);

/* Whether a normalised SNI or Host is that of the route. It fills `verdict` only to refuse. */
bool route_agrees(const struct route *route, const char *host, struct verdict *verdict);
