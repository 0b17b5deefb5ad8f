#include "rules/queue.h"

#include "common/core/memory.h"
#include "unit.h"

static struct queue queue;
static struct queue_tenant tenants[2];
static struct queue_lane lanes[4];

static int reset(void **state)
{
    queue = (struct queue){0};
    TAILQ_INIT(&queue.tenants);
    for (size_t i = 0; i < COUNT_OF(tenants); i++) {
        tenants[i] = (struct queue_tenant){0};
        TAILQ_INIT(&tenants[i].lanes);
        TAILQ_INSERT_TAIL(&queue.tenants, &tenants[i], link);
    }
    return 0;
}

static void add_lane(char name, size_t tenant, int64_t priority, uint64_t depth)
{
    struct queue_lane *lane = &lanes[name - 'a'];
    *lane = (struct queue_lane){.tenant = &tenants[tenant], .priority = priority, .depth = depth};
    queue_add_lane(lane);
}

/* Starts a job from each lane that the text names, in that order. A dot stands for none. */
static void expect_order(const char *expected)
{
    for (; *expected != '\0'; expected++) {
        struct queue_lane *lane = queue_next(&queue);
        assert_int_equal(lane == NULL ? '.' : 'a' + (lane - lanes), *expected);
        if (lane != NULL) {
            queue_note_served(&queue, lane);
            lane->depth--;
            lane->tenant->running++;
        }
    }
}

static void priority_then_retries_then_turns(void **state)
{
    add_lane('a', 0, 0, 2);
    add_lane('b', 0, 0, 2);
    lanes[2] = (struct queue_lane){.tenant = &tenants[0], .is_retry = true, .depth = 1};
    queue_add_lane(&lanes[2]);
    add_lane('d', 0, 7, 2);
    assert_int_equal(queue_tenant_depth(&tenants[0]), 7);
    expect_order("ddcabab.");
}

static void priority_buys_nothing_from_another_tenant(void **state)
{
    add_lane('a', 0, 1000, 1000000);
    add_lane('b', 1, -1000, 5);
    tenants[0].running = 3;
    expect_order("bbbababaaa");
}

static void tenants_take_turns_at_a_single_slot(void **state)
{
    add_lane('a', 0, 0, 9);
    add_lane('b', 1, 0, 9);
    for (size_t i = 0; i < 6; i++) {
        expect_order(i % 2 == 0 ? "a" : "b");
        tenants[i % 2].running--;
    }
}

static void a_blocked_lane_holds_no_other_back(void **state)
{
    add_lane('a', 0, 9, 1);
    add_lane('b', 0, 0, 2);
    queue_block(&queue, &lanes[0]);
    expect_order("bb.");
    queue_unblock(&queue);
    expect_order("a.");
}

static void backoff_doubles_up_to_its_limit(void **state)
{
    assert_int_equal(queue_backoff_ms(1, 1000, 60000), 1000);
    assert_int_equal(queue_backoff_ms(4, 1000, 60000), 8000);
    assert_int_equal(queue_backoff_ms(UINT64_MAX, 1000, 60000), 60000);
}

static void a_lane_is_overdue_once_enough_have_overtaken_it(void **state)
{
    add_lane('a', 0, 0, 1);
    add_lane('b', 0, 0, 100);
    add_lane('c', 1, 0, 0);
    queue_block(&queue, &lanes[0]);
    for (int i = 0; i < QUEUE_OVERTAKES_MAX; i++) {
        assert_false(queue_is_overdue(&queue, &lanes[0]));
        expect_order("b");
    }
    assert_true(queue_is_overdue(&queue, &lanes[0]));
    assert_false(queue_is_overdue(&queue, &lanes[1]));

    queue_note_host_kept(&queue, &tenants[0]);
    assert_false(queue_is_overdue(&queue, &lanes[0]));
    queue_block_tenant(&queue, &tenants[0]);
    lanes[2].depth = 1;
    expect_order("c.");

    queue_unblock(&queue);
    assert_true(queue_is_overdue(&queue, &lanes[0]));
    expect_order("ab");
}

/* If each choice looked at every lane, this would take hours. */
static void a_round_passes_each_blocked_lane_once(void **state)
{
    const size_t count = 1000000;
    AUTO_FREE struct queue_lane *many = NEW_ARRAY(struct queue_lane, count);
    for (size_t i = 0; i < count; i++) {
        many[i] = (struct queue_lane){.tenant = &tenants[0], .depth = 1};
        queue_add_lane(&many[i]);
    }
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) {
            assert_ptr_equal(queue_next(&queue), &many[i]);
            queue_block(&queue, &many[i]);
        }
        expect_order(".");
        add_lane('a', 0, 1, 1);
        expect_order("a.");
        queue_remove_lane(&lanes[0]);
        queue_unblock(&queue);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_round_passes_each_blocked_lane_once, reset),
        cmocka_unit_test_setup(a_lane_is_overdue_once_enough_have_overtaken_it, reset),
        cmocka_unit_test_setup(priority_then_retries_then_turns, reset),
        cmocka_unit_test_setup(priority_buys_nothing_from_another_tenant, reset),
        cmocka_unit_test_setup(tenants_take_turns_at_a_single_slot, reset),
        cmocka_unit_test_setup(a_blocked_lane_holds_no_other_back, reset),
        cmocka_unit_test(backoff_doubles_up_to_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
