/* Which addresses may be dialled on a user's behalf: public ones, and those that the operator
 * allows. Judge the address that is really dialled, never a name. Pure. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

#include "common/core/error.h"

enum {
    ADDRESS_RULE_NETWORKS_MAX = 256,
    IPV6_SIZE = 16,
};

/* An IPv4 network is held as its IPv4-mapped IPv6 one. */
struct network {
    uint8_t address[IPV6_SIZE];
    unsigned prefix_bits;
};

/* Zeroed, it allows only what is public. */
struct address_rule {
    struct network allowed[ADDRESS_RULE_NETWORKS_MAX];
    size_t allowed_count;
};

/* An address, which is a network of one, or a CIDR. */
bool network_parse(const char *text, struct network *network);

/* False unless it is an IP address. One that stands for an IPv4 address gives that. */
bool network_of_address(const struct sockaddr *address, struct network *network);

/* `address` is IPV6_SIZE bytes. */
bool network_contains(const struct network *network, const uint8_t *address);

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

struct address_text address_text(const struct network *network);

/* The network's address, as IPv4 if it is one. Returns the size of the result. */
socklen_t address_of_network(const struct network *network, uint16_t port,
                             struct sockaddr_storage *address);

/* `allowed` lists addresses and networks such as 10.1.0.0/16, with commas between them. */
bool address_rule_parse(const char *allowed, struct address_rule *rule, struct error *err);

/* Fails with ERR_FORBIDDEN. The caller says whether the address is one of this host's own. */
bool address_rule_check(const struct address_rule *rule, const struct sockaddr *address,
                        bool is_own, struct error *err);
