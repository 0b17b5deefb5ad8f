#include "rules/usage.h"

#include "unit.h"

enum {
    DAY = 20000,
};

static const uint64_t midnight = DAY * MS_PER_DAY;

struct closed {
    size_t count;
    uint64_t days[2];
    uint64_t vcpu_ms[2];
};

static void on_day(void *context, uint64_t day, const struct usage_amount *amount)
{
    struct closed *closed = context;
    assert_true(closed->count < 2);
    closed->days[closed->count] = day;
    closed->vcpu_ms[closed->count++] = amount->vcpu_ms;
}

static void it_counts_what_is_held_and_splits_it_at_midnight(void **state)
{
    struct closed closed = {0};
    struct usage_meter meter = {.counted_at = midnight - 3000, .vcpus = 2, .memory_mib = 512};
    usage_count(&meter, midnight - 1000, on_day, &closed);
    assert_int_equal(closed.count, 0);
    usage_count(&meter, midnight + 500, on_day, &closed);
    assert_int_equal(meter.total.vcpu_ms, 2 * 3500);
    assert_int_equal(meter.total.memory_mib_ms, 512 * 3500);
    assert_int_equal(meter.day.vcpu_ms, 2 * 500);
    assert_int_equal(closed.count, 1);
    assert_int_equal(closed.days[0], DAY - 1);
    assert_int_equal(closed.vcpu_ms[0], 2 * 3000);
}

static void only_the_start_of_an_outage_counts(void **state)
{
    struct closed closed = {0};
    struct usage_meter meter = {.counted_at = midnight - 1000, .vcpus = 1};
    usage_count(&meter, midnight + 7 * MS_PER_DAY, on_day, &closed);
    assert_int_equal(meter.total.vcpu_ms, USAGE_GAP_MAX_MS);
    assert_int_equal(meter.day.vcpu_ms, 0);
    assert_int_equal(meter.counted_at, midnight + 7 * MS_PER_DAY);
    assert_int_equal(closed.count, 2);
    assert_int_equal(closed.days[1], DAY);
    assert_int_equal(closed.vcpu_ms[1], USAGE_GAP_MAX_MS - 1000);
}

static void no_time_counts_twice_when_the_clock_goes_back(void **state)
{
    struct closed closed = {0};
    struct usage_meter meter = {0};
    usage_count(&meter, midnight + 1000, on_day, &closed);
    meter.vcpus = 1;
    usage_count(&meter, midnight - 5000, on_day, &closed);
    usage_count(&meter, midnight + 1200, on_day, &closed);
    assert_int_equal(meter.total.vcpu_ms, 200);
    assert_int_equal(closed.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_counts_what_is_held_and_splits_it_at_midnight),
        cmocka_unit_test(only_the_start_of_an_outage_counts),
        cmocka_unit_test(no_time_counts_twice_when_the_clock_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
