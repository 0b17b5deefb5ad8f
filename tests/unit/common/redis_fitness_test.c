#include "common/core/memory.h"
#include "common/redis/fitness.h"
#include "unit.h"

static void only_an_old_version_is_refused(void **state)
{
    struct error err;
    assert_true(redis_fitness_check("# Server\r\nredis_version:7.0.0\r\n", &err));
    assert_true(redis_fitness_check("# Server\r\nredis_version:10.2.1\r\n", &err));
    assert_true(redis_fitness_check("", &err));
    assert_false(redis_fitness_check("# Server\r\nredis_version:6.2.14\r\n", &err));
    assert_contains(err.message, "version 6.2.14,");
}

static void eviction_takes_a_limit_and_a_policy(void **state)
{
    assert_null(redis_fitness_eviction("#\r\nmaxmemory:0\r\nmaxmemory_policy:allkeys-lru\r\n"));
    assert_null(redis_fitness_eviction("#\r\nmaxmemory:9\r\nmaxmemory_policy:noeviction\r\n"));
    AUTO_FREE char *policy =
        redis_fitness_eviction("#\r\nmaxmemory:9\r\nmaxmemory_policy:allkeys-lru\r\n");
    assert_string_equal(policy, "allkeys-lru");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_old_version_is_refused),
        cmocka_unit_test(eviction_takes_a_limit_and_a_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
