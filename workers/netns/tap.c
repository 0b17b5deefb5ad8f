#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/ioctl.h>

#include "parts.h"
#include "schemas/guest_network.h"

/* It is persistent, so that a VMM can open it by name, and so that closing it does not wait for the
 * kernel to remove it. It goes with its namespace. */
static int open_tap(void)
{
    int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (tap < 0) {
        give_up("cannot open /dev/net/tun: %s. Load the module `tun`, and give the worker's user "
                "access to that device (in a container: --device /dev/net/tun)",
                strerror(errno));
    }
    struct ifreq request = {
        .ifr_name = GUEST_TAP_NAME,
        .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR,
    };
    if (ioctl(tap, TUNSETIFF, &request) != 0 || ioctl(tap, TUNSETPERSIST, 1) != 0) {
        give_up("cannot make a tap: %s. The worker needs the real /dev/net/tun, and as root "
                "CAP_NET_ADMIN",
                strerror(errno));
    }
    return tap;
}

static bool set_address(int control, unsigned long command, const char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    inet_pton(AF_INET, text, &address.sin_addr);
    struct ifreq request = {.ifr_name = GUEST_TAP_NAME};
    memcpy(&request.ifr_addr, &address, sizeof(address));
    return ioctl(control, command, &request) == 0;
}

static bool set_link(int control)
{
    struct ifreq mac = {.ifr_name = GUEST_TAP_NAME, .ifr_hwaddr.sa_family = ARPHRD_ETHER};
    memcpy(mac.ifr_hwaddr.sa_data, ether_aton(GUEST_GATEWAY_MAC), ETH_ALEN);
    struct ifreq mtu = {.ifr_name = GUEST_TAP_NAME, .ifr_mtu = GUEST_MTU};
    return ioctl(control, SIOCSIFHWADDR, &mac) == 0 && ioctl(control, SIOCSIFMTU, &mtu) == 0;
}

static bool raise_interface(int control, const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_UP | IFF_MULTICAST};
    memcpy(request.ifr_name, name, strlen(name));
    return ioctl(control, SIOCSIFFLAGS, &request) == 0;
}

int tap_create(void)
{
    /* Where this fails, as under a container's read-only /proc/sys, the rules drop IPv6. */
    write_setting("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    int tap = open_tap();
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    require(control >= 0 && set_link(control) && set_address(control, SIOCSIFADDR, GUEST_GATEWAY) &&
                set_address(control, SIOCSIFNETMASK, GUEST_NETMASK) &&
                raise_interface(control, "lo") && raise_interface(control, GUEST_TAP_NAME),
            "configure the tap");
    return tap;
}
