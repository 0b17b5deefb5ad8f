#include "nic.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/core/memory.h"
#include "kernel_file.h"
#include "schemas/guest_network.h"

#define INTERFACE "eth0"

static struct sockaddr address_of(const char *text)
{
    union {
        struct sockaddr_in internet;
        struct sockaddr any;
    } address = {.internet.sin_family = AF_INET};
    inet_pton(AF_INET, text, &address.internet.sin_addr);
    return address.any;
}

static bool raise_interface(int control)
{
    struct ifreq address = {.ifr_name = INTERFACE, .ifr_addr = address_of(GUEST_ADDRESS)};
    struct ifreq netmask = {.ifr_name = INTERFACE, .ifr_netmask = address_of(GUEST_NETMASK)};
    struct ifreq mtu = {.ifr_name = INTERFACE, .ifr_mtu = GUEST_MTU};
    struct ifreq flags = {.ifr_name = INTERFACE, .ifr_flags = IFF_UP | IFF_MULTICAST};
    return ioctl(control, SIOCSIFADDR, &address) == 0 &&
           ioctl(control, SIOCSIFNETMASK, &netmask) == 0 && ioctl(control, SIOCSIFMTU, &mtu) == 0 &&
           ioctl(control, SIOCSIFFLAGS, &flags) == 0;
}

/* Its hardware address never changes, so no connection need wait for ARP. */
static bool add_gateway(int control)
{
    struct arpreq neighbour = {
        .arp_pa = address_of(GUEST_GATEWAY),
        .arp_ha.sa_family = ARPHRD_ETHER,
        .arp_flags = ATF_PERM | ATF_COM,
        .arp_dev = INTERFACE,
    };
    memcpy(neighbour.arp_ha.sa_data, ether_aton(GUEST_GATEWAY_MAC), ETH_ALEN);
    struct rtentry route = {
        .rt_dst = address_of("0.0.0.0"),
        .rt_genmask = address_of("0.0.0.0"),
        .rt_gateway = address_of(GUEST_GATEWAY),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };
    return ioctl(control, SIOCSARP, &neighbour) == 0 && ioctl(control, SIOCADDRT, &route) == 0;
}

bool nic_configure(struct error *err)
{
    if (if_nametoindex(INTERFACE) == 0) {
        return true;
    }
    /* IPv6 leads nowhere. Without it programs learn that at once, and an idle guest is silent. */
    struct error no_ipv6;
    kernel_file_write(AT_FDCWD, "/proc/sys/net/ipv6/conf/" INTERFACE "/disable_ipv6", "1",
                      &no_ipv6);
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 || !raise_interface(control) || !add_gateway(control)) {
        return error_system(err, errno, "cannot configure " INTERFACE);
    }
    return true;
}
