#include "address_rule.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    IPV4_SIZE = 4,
    IPV4_OFFSET = IPV6_SIZE - IPV4_SIZE,
    IPV4_BITS = IPV4_SIZE * CHAR_BIT,
    IPV6_BITS = IPV6_SIZE * CHAR_BIT,
};

/* clang-format off */
#define V4(bits, ...) {{[10] = 0xff, 0xff, __VA_ARGS__}, IPV6_BITS - IPV4_BITS + (bits)}
#define V6(bits, ...) {{__VA_ARGS__}, bits}
/* clang-format on */

static const struct network all_ipv4 = V4(0, 0);
static const struct network nat64 = V6(96, 0x00, 0x64, 0xff, 0x9b);

/* The first match decides. The documentation ranges count as public. */
static const struct {
    struct network network;
    const char *kind; /* NULL: public */
} ranges[] = {
    {V4(8, 0), "an unspecified"},
    {V4(8, 127), "a loopback"},
    {V4(32, 169, 254, 169, 254), "a metadata"},
    {V4(32, 168, 63, 129, 16), "a metadata"}, /* Azure's, in public space */
    {V4(16, 169, 254), "a link-local"},
    {V4(8, 10), "a private"},
    {V4(12, 172, 16), "a private"},
    {V4(16, 192, 168), "a private"},
    {V4(10, 100, 64), "a private"},
    {V4(24, 192, 0, 0), "a reserved"},
    {V4(24, 192, 88, 99), "a reserved"},
    {V4(15, 198, 18), "a reserved"},
    {V4(4, 224), "a multicast"},
    {V4(4, 240), "a reserved"},
    {V4(0, 0), NULL},
    {V6(128, 0), "an unspecified"},
    {V6(128, [15] = 1), "a loopback"},
    {V6(10, 0xfe, 0x80), "a link-local"},
    {V6(7, 0xfc), "a private"},
    {V6(8, 0xff), "a multicast"},
    {V6(23, 0x20, 0x01), "a reserved"}, /* Teredo and 6to4 can lead to any IPv4 address */
    {V6(16, 0x20, 0x02), "a reserved"},
    {V6(3, 0x20), NULL},
};

bool network_contains(const struct network *network, const uint8_t *address)
{
    size_t whole = network->prefix_bits / CHAR_BIT;
    unsigned rest = network->prefix_bits % CHAR_BIT;
    return memcmp(network->address, address, whole) == 0 &&
           (rest == 0 || (network->address[whole] ^ address[whole]) >> (CHAR_BIT - rest) == 0);
}

bool network_parse(const char *typed, struct network *network)
{
    AUTO_FREE char *copy = text_copy(typed);
    char *text = copy;
    const char *host = strsep(&text, "/");
    *network = all_ipv4;
    bool is_ipv4 = inet_pton(AF_INET, host, network->address + IPV4_OFFSET) == 1;
    uint64_t all_bits = is_ipv4 ? IPV4_BITS : IPV6_BITS;
    uint64_t bits = all_bits;
    if ((!is_ipv4 && inet_pton(AF_INET6, host, network->address) != 1) ||
        (text != NULL && !text_to_number(text, all_bits, &bits))) {
        return false;
    }
    network->prefix_bits = (unsigned)(IPV6_BITS - all_bits + bits);
    return true;
}

bool address_rule_parse(const char *allowed, struct address_rule *rule, struct error *err)
{
    AUTO_FREE char *copy = text_copy(allowed);
    char *rest = NULL;
    rule->allowed_count = 0;
    for (char *item = strtok_r(copy, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest)) {
        if (rule->allowed_count == ADDRESS_RULE_NETWORKS_MAX) {
            return error_set(err, ERR_INVALID, "at most %d networks may be listed",
                             ADDRESS_RULE_NETWORKS_MAX);
        }
        if (!network_parse(item, &rule->allowed[rule->allowed_count++])) {
            return error_set(err, ERR_INVALID,
                             "`%s` is not an address or a network such as 10.1.0.0/16", item);
        }
    }
    return true;
}

/* An IPv6 address that stands for an IPv4 one is judged as that. */
static bool normalise(const struct sockaddr *given, uint8_t *address)
{
    if (given->sa_family == AF_INET) {
        memcpy(address + IPV4_OFFSET, &((const struct sockaddr_in *)given)->sin_addr, IPV4_SIZE);
    } else if (given->sa_family == AF_INET6) {
        memcpy(address, &((const struct sockaddr_in6 *)given)->sin6_addr, IPV6_SIZE);
    } else {
        return false;
    }
    if (given->sa_family == AF_INET || network_contains(&nat64, address)) {
        memcpy(address, all_ipv4.address, IPV4_OFFSET);
    }
    return true;
}

bool network_of_address(const struct sockaddr *address, struct network *network)
{
    *network = (struct network){.prefix_bits = IPV6_BITS};
    return normalise(address, network->address);
}

struct address_text address_text(const struct network *network)
{
    struct address_text result;
    bool is_ipv4 = network_contains(&all_ipv4, network->address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, network->address + (is_ipv4 ? IPV4_OFFSET : 0),
              result.text, sizeof(result.text));
    return result;
}

socklen_t address_of_network(const struct network *network, uint16_t port,
                             struct sockaddr_storage *address)
{
    if (network_contains(&all_ipv4, network->address)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&ipv4.sin_addr, network->address + IPV4_OFFSET, IPV4_SIZE);
        memcpy(address, &ipv4, sizeof(ipv4));
        return sizeof(ipv4);
    }
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv6.sin6_addr, network->address, IPV6_SIZE);
    memcpy(address, &ipv6, sizeof(ipv6));
    return sizeof(ipv6);
}

static const char *kind_of(const uint8_t *address)
{
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (network_contains(&ranges[i].network, address)) {
            return ranges[i].kind;
        }
    }
    return "a reserved";
}

bool address_rule_check(const struct address_rule *rule, const struct sockaddr *address,
                        bool is_own, struct error *err)
{
    struct network judged;
    if (!network_of_address(address, &judged)) {
        return error_set(err, ERR_FORBIDDEN, "only IP addresses may be dialled");
    }
    for (size_t i = 0; i < rule->allowed_count; i++) {
        if (network_contains(&rule->allowed[i], judged.address)) {
            return true;
        }
    }
    const char *kind = kind_of(judged.address);
    if (kind == NULL && !is_own) {
        return true;
    }
    return error_set(err, ERR_FORBIDDEN, "%s is %s address, which the operator has not allowed",
                     address_text(&judged).text, kind != NULL ? kind : "this host's own");
}
