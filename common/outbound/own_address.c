/* Listing the interfaces takes longer the more there are, and can wait for the kernel's lock on all
 * networking. So the list is kept until the kernel announces a change of address. It queues that
 * notice before the address can be reached, so a look at the queue keeps the list exact. */
#include "own_address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <pthread.h>

#include "address_rule.h"
#include "common/core/memory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int notices = -1;
static struct network *addresses; /* NULL until listed */
static size_t address_count;

static int subscribe(void)
{
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    struct sockaddr_nl wanted = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
    };
    if (fd < 0 || bind(fd, (const struct sockaddr *)&wanted, sizeof(wanted)) != 0) {
        return -1;
    }
    return descriptor_take(&fd);
}

/* Empties the queue. ENOBUFS stands for notices that it had no room for. */
static bool may_have_changed(void)
{
    if (notices < 0) {
        notices = subscribe();
        return true;
    }
    bool has_heard = false;
    char unread = 0;
    while (recv(notices, &unread, sizeof(unread), 0) >= 0 || errno == ENOBUFS) {
        has_heard = true;
    }
    return has_heard || errno != EAGAIN;
}

static void list_addresses(void)
{
    free(TAKE(addresses));
    address_count = 0;
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0) {
        return;
    }
    size_t capacity = 1;
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        capacity++;
    }
    addresses = NEW_ARRAY(struct network, capacity);
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        if (each->ifa_addr != NULL &&
            network_of_address(each->ifa_addr, &addresses[address_count])) {
            address_count++;
        }
    }
    freeifaddrs(interfaces);
}

bool address_is_own(const struct sockaddr *address)
{
    struct network wanted;
    if (!network_of_address(address, &wanted)) {
        return false;
    }
    pthread_mutex_lock(&lock);
    if (may_have_changed() || addresses == NULL) {
        list_addresses();
    }
    bool is_own = addresses == NULL;
    for (size_t i = 0; i < address_count && !is_own; i++) {
        is_own = network_contains(&addresses[i], wanted.address);
    }
    pthread_mutex_unlock(&lock);
    return is_own;
}
