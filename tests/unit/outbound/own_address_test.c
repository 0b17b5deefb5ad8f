/* In a network namespace of the test's own. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/outbound/own_address.h"
#include "unit.h"

static int listings;

/* Counts the calls of libc's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getifaddrs(struct ifaddrs **interfaces)
{
    int (*real)(struct ifaddrs **) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getifaddrs");
    listings++;
    return real(interfaces);
}

static struct sockaddr_storage parse(const char *text)
{
    struct sockaddr_storage address = {.ss_family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET};
    void *place = address.ss_family == AF_INET ? (void *)&((struct sockaddr_in *)&address)->sin_addr
                                               : &((struct sockaddr_in6 *)&address)->sin6_addr;
    assert_int_equal(inet_pton(address.ss_family, text, place), 1);
    return address;
}

static bool is_own(const char *text)
{
    struct sockaddr_storage address = parse(text);
    return address_is_own((struct sockaddr *)&address);
}

/* In place of the one before. */
static void give_host(const char *text)
{
    struct sockaddr_storage address = parse(text);
    struct ifreq request = {.ifr_name = "lo"};
    memcpy(&request.ifr_addr, &address, sizeof(request.ifr_addr));
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(ioctl(fd, SIOCSIFADDR, &request), 0);
}

static void the_list_is_kept_and_is_never_stale(void **state)
{
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
        print_message("this user cannot make a network namespace\n");
        skip();
    }
    give_host("192.0.2.1");
    assert_true(is_own("192.0.2.1"));
    assert_true(is_own("::ffff:192.0.2.1"));
    assert_true(is_own("64:ff9b::192.0.2.1"));
    assert_false(is_own("192.0.2.2"));
    assert_int_equal(listings, 1);

    give_host("192.0.2.2");
    assert_true(is_own("192.0.2.2"));
    assert_false(is_own("192.0.2.1"));
    assert_int_equal(listings, 2);

    /* More notices than their queue holds. */
    for (int i = 0; i < 2000; i++) {
        give_host(i % 2 == 0 ? "192.0.2.3" : "192.0.2.4");
    }
    assert_true(is_own("192.0.2.4"));
    assert_false(is_own("192.0.2.2"));
    assert_int_equal(listings, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_list_is_kept_and_is_never_stale)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
