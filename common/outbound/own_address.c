#include "own_address.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <string.h>

#include "common/core/buffer.h"

static struct bytes bytes_of_address(const struct sockaddr *address)
{
    if (address != NULL && address->sa_family == AF_INET) {
        return BYTES_OF(&((const struct sockaddr_in *)address)->sin_addr, sizeof(struct in_addr));
    }
    if (address == NULL || address->sa_family != AF_INET6) {
        return NO_BYTES;
    }
    const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    size_t prefix = IN6_IS_ADDR_V4MAPPED(ipv6) ? sizeof(*ipv6) - sizeof(struct in_addr) : 0;
    return bytes_after(BYTES_OF(ipv6, sizeof(*ipv6)), prefix);
}

bool address_is_own(const struct sockaddr *address)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0) {
        return true;
    }
    struct bytes wanted = bytes_of_address(address);
    bool found = false;
    for (const struct ifaddrs *each = interfaces; each != NULL && !found; each = each->ifa_next) {
        struct bytes own = bytes_of_address(each->ifa_addr);
        found =
            own.size > 0 && own.size == wanted.size && memcmp(own.data, wanted.data, own.size) == 0;
    }
    freeifaddrs(interfaces);
    return found;
}
