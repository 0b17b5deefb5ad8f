/* Capacity, the timing of refills, and what a failure's message shows of the console. */
#include "unit.h"

#include "node/capacity.h"
#include "pools/refill.h"
#include "vmm/console.h"

static const struct capacity empty_host = {
    .real = {.memory_mib = 1024, .vcpus = 2},
    .limit = {.memory_mib = 3072, .vcpus = 6, .vms = 8},
};

static void expect_refusal(const struct capacity *host, struct shape shape, const char *cause)
{
    struct error err;
    assert_false(capacity_check(host, &shape, &err));
    assert_int_equal(err.code, ERR_NO_CAPACITY);
    assert_contains(err.message, cause);
}

static void overcommit_does_not_admit_a_shape_larger_than_the_host(void **state)
{
    expect_refusal(&empty_host, (struct shape){"", 1, 1025}, "1025 MiB of memory");
    expect_refusal(&empty_host, (struct shape){"", 3, 256}, "3 CPUs");
}

static void each_limit_is_reached_exactly_and_named(void **state)
{
    const struct {
        struct shape shape;
        size_t fitting;
        const char *cause;
    } cases[] = {
        {{"", 1, 1024}, 3, "memory"}, {{"", 2, 256}, 3, "vCPUs"}, {{"", 0, 0}, 8, "places"}};
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        struct capacity host = empty_host;
        struct error err;
        load_add(&host.promised, &cases[i].shape, cases[i].fitting);
        expect_refusal(&host, cases[i].shape, cases[i].cause);
        assert_true(capacity_holds(&host, (struct load){0}));
        load_remove(&host.promised, &cases[i].shape);
        assert_true(capacity_check(&host, &cases[i].shape, &err));
    }
}

static void a_low_disk_refuses_work(void **state)
{
    struct capacity host = empty_host;
    host.min_free_disk_mib = 1;
    expect_refusal(&host, (struct shape){"", 1, 256}, "free disk");
}

static void a_refill_waits_for_quiet_but_not_for_ever(void **state)
{
    const uint64_t now = 100000;
    assert_int_equal(refill_delay_ms((struct refill_times){0, now, 0}, now), 0);
    assert_int_equal(refill_delay_ms((struct refill_times){now, now, 0}, now), REFILL_QUIET_MS);
    assert_int_equal(refill_delay_ms((struct refill_times){now, now - REFILL_PATIENCE_MS, 0}, now),
                     0);
    assert_int_equal(refill_delay_ms((struct refill_times){0, 0, now + 9000}, now), 9000);
}

static void expect_excerpt(const char *output, size_t room, const char *expected)
{
    AUTO_BUFFER excerpt = {0};
    console_excerpt(bytes_of_text(output), room, &excerpt);
    assert_string_equal(buffer_text(&excerpt), expected);
}

static void an_excerpt_is_one_plain_line(void **state)
{
    expect_excerpt("", 10, "");
    expect_excerpt("\r\none\r\n\x1b\xff two\r\n", 100, "one two");
    expect_excerpt("the start and the end", 7, "the end");
    expect_excerpt("noise noise, and the cause Kernel panic and a long, long trace", 28,
                   "and the cause Kernel panic a");
}

static void an_excerpt_shows_the_first_fault_and_not_its_registers(void **state)
{
    expect_excerpt("noise, list_del corruption\nkernel BUG at a.c:5!\ninvalid opcode: 0\nR09: ffff",
                   40, "list_del corruption kernel BUG at a.c:5!");
    expect_excerpt("noise, int3: 0000 [#1] SMP\nR09: ffff\nKernel panic: in interrupt", 20,
                   "int3: 0000 [#1] SMP ");
    expect_excerpt("BUG: a NULL pointer\nR09: ffff\nKernel panic: init was killed", 19,
                   "BUG: a NULL pointer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overcommit_does_not_admit_a_shape_larger_than_the_host),
        cmocka_unit_test(each_limit_is_reached_exactly_and_named),
        cmocka_unit_test(a_low_disk_refuses_work),
        cmocka_unit_test(a_refill_waits_for_quiet_but_not_for_ever),
        cmocka_unit_test(an_excerpt_is_one_plain_line),
        cmocka_unit_test(an_excerpt_shows_the_first_fault_and_not_its_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
