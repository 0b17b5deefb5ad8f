#include "unit.h"

#include "common/core/buffer.h"
#include "common/core/map.h"

static void put(struct map *map, const char *key)
{
    map_put(map, key, (void *)key);
}

static void expect_after(struct map *map, enum map_order order, const char *after, const char *keys)
{
    AUTO_BUFFER seen = {0};
    MAP_FOREACH_AFTER(const char, key, map, order, after) {
        buffer_append_text(&seen, key);
    }
    assert_string_equal(buffer_text(&seen), keys);
}

static void a_page_goes_on_from_a_key_that_is_there_or_not(void **state)
{
    struct map map = {0};
    expect_after(&map, MAP_ASCENDING, "a", "");
    put(&map, "d");
    put(&map, "b");
    put(&map, "f");
    expect_after(&map, MAP_ASCENDING, "", "bdf");
    expect_after(&map, MAP_ASCENDING, "b", "df");
    expect_after(&map, MAP_ASCENDING, "e", "f");
    expect_after(&map, MAP_ASCENDING, "f", "");
    expect_after(&map, MAP_DESCENDING, "", "fdb");
    expect_after(&map, MAP_DESCENDING, "d", "b");
    expect_after(&map, MAP_DESCENDING, "e", "db");
    expect_after(&map, MAP_DESCENDING, "a", "");
    map_clear(&map);
}

static void changes_between_pages_keep_the_order(void **state)
{
    struct map map = {0};
    put(&map, "b");
    put(&map, "d");
    expect_after(&map, MAP_ASCENDING, "", "bd");
    put(&map, "c");
    put(&map, "a");
    map_remove(&map, "b");
    expect_after(&map, MAP_ASCENDING, "b", "cd");
    assert_string_equal(map_get(&map, "a"), "a");
    map_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_page_goes_on_from_a_key_that_is_there_or_not),
        cmocka_unit_test(changes_between_pages_keep_the_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
