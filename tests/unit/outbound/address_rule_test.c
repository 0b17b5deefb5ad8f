/* These judge addresses in memory, and open no socket. */
#include <netdb.h>

#include "common/core/memory.h"
#include "common/outbound/address_rule.h"
#include "unit.h"

static struct error err;

static bool passes(const char *allowed, const char *address, bool is_own)
{
    struct address_rule rule;
    assert_true(address_rule_parse(allowed, &rule, &err));
    struct addrinfo *parsed = NULL;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    assert_int_equal(getaddrinfo(address, NULL, &hints, &parsed), 0);
    bool passed = address_rule_check(&rule, parsed->ai_addr, is_own, &err);
    freeaddrinfo(parsed);
    return passed;
}

static void refuses_what_is_not_public(void **state)
{
    static const char *const cases[][2] = {
        {"0.0.0.0", "unspecified"},
        {"127.255.0.1", "loopback"},
        {"10.0.0.1", "private"},
        {"172.16.0.0", "private"},
        {"172.31.255.255", "private"},
        {"192.168.1.1", "private"},
        {"100.100.100.200", "private"},
        {"169.254.169.254", "metadata"},
        {"168.63.129.16", "metadata"},
        {"169.254.0.1", "link-local"},
        {"192.0.0.192", "reserved"},
        {"224.0.0.1", "multicast"},
        {"255.255.255.255", "reserved"},
        {"::", "unspecified"},
        {"::1", "loopback"},
        {"fe80::1", "link-local"},
        {"fd00:ec2::254", "private"},
        {"ff02::1", "multicast"},
        {"::ffff:127.0.0.1", "loopback"},
        {"::10.0.0.1", "reserved"},
        {"64:ff9b::10.0.0.1", "private"},
        {"2002:a00:1::", "reserved"},
        {"2001:0:a00:1::1", "reserved"},
        {"fec0::1", "reserved"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(passes("", cases[i][0], false));
        assert_int_equal(err.code, ERR_FORBIDDEN);
        assert_contains(err.message, cases[i][1]);
    }
}

static void passes_what_is_public(void **state)
{
    static const char *const cases[] = {
        "192.0.2.1",   "198.51.100.1", "203.0.113.1",      "172.15.255.255",     "172.32.0.0",
        "100.128.0.0", "2001:db8::1",  "::ffff:192.0.2.1", "64:ff9b::192.0.2.1",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(passes("", cases[i], false));
        assert_false(passes("", cases[i], true));
    }
}

static void allows_only_what_is_listed(void **state)
{
    const char *allowed = "10.1.0.0/17, 127.0.0.1,fd00::/8,192.0.2.7";
    assert_true(passes(allowed, "10.1.127.255", false));
    assert_false(passes(allowed, "10.1.128.0", false));
    assert_true(passes(allowed, "::ffff:127.0.0.1", true));
    assert_false(passes(allowed, "127.0.0.2", false));
    assert_true(passes(allowed, "fd12::1", false));
    assert_true(passes(allowed, "192.0.2.7", true));
    assert_false(passes("0.0.0.0/0", "::1", false));
}

static void names_a_malformed_network(void **state)
{
    static const char *const cases[] = {"10.0.0.0/33", "::/129", "10.0.0/8", "host", "10.0.0.0/"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address_rule rule;
        assert_false(address_rule_parse(cases[i], &rule, &err));
        assert_contains(err.message, cases[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_is_not_public),
        cmocka_unit_test(passes_what_is_public),
        cmocka_unit_test(allows_only_what_is_listed),
        cmocka_unit_test(names_a_malformed_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
