/* The lifecycle, placement and pool sizing. */
#include "unit.h"

#include "common/core/memory.h"
#include "rules/lifecycle.h"
#include "rules/placement.h"

static void every_order_can_be_taken_up_again_midway(void **state)
{
    int orders = 0;
    for (enum sandbox_state from = 1; strcmp(sandbox_state_name(from), "unknown") != 0; from++) {
        for (enum sandbox_action action = 1; strcmp(sandbox_action_name(action), "unknown") != 0;
             action++) {
            struct transition first = lifecycle_step(from, action, false);
            if (first.verdict == VERDICT_ORDER) {
                struct transition again = lifecycle_step(first.during, action, false);
                assert_memory_equal(&first, &again, sizeof(first));
                orders++;
            }
        }
    }
    assert_true(orders > 10);
}

static void delete_works_from_every_resting_state(void **state)
{
    static const enum sandbox_state resting[] = {STATE_RUNNING, STATE_PAUSED, STATE_FAILED};
    for (size_t i = 0; i < COUNT_OF(resting); i++) {
        assert_int_equal(lifecycle_step(resting[i], ACTION_DELETE, false).after, STATE_DELETED);
    }
    assert_int_equal(lifecycle_step(STATE_FAILED, ACTION_WAKE, false).verdict, VERDICT_REFUSE);
    assert_int_equal(lifecycle_step(STATE_RUNNING, ACTION_WAKE, false).verdict, VERDICT_ALREADY);
    assert_int_equal(lifecycle_step(STATE_RUNNING, ACTION_WAKE, true).verdict, VERDICT_ORDER);
}

static void stale_reports_are_dropped_and_nothing_revives(void **state)
{
    struct sandbox_record record = {.state = STATE_RUNNING, .revision = 5};
    struct sandbox_status paused = {.state = STATE_PAUSED, .revision = 5};
    assert_false(lifecycle_accepts(&record, &paused));
    paused.revision++;
    assert_true(lifecycle_accepts(&record, &paused));
    record.state = STATE_FAILED;
    assert_false(lifecycle_accepts(&record, &paused));
}

static void a_missing_sandbox_has_failed_unless_it_was_due(void **state)
{
    struct sandbox_record record = {.state = STATE_RUNNING, .expires_at = 100};
    assert_int_equal(lifecycle_missing(&record, 99).state, STATE_FAILED);
    assert_int_equal(lifecycle_missing(&record, 100).end_reason, END_DEADLINE);
    record.spec.deadline.pause = true;
    assert_int_equal(lifecycle_missing(&record, 100).state, STATE_FAILED);
}

static const struct template_info base = {"base", "sha256:0123456789abcdef"};
static const struct shape stock = {"sha256:0123456789abcdef", 1, 512};
static const struct variable zone = {"zone", "a"};
static const struct pool_limits limits = {.floor = 2, .max = 4};
static struct node_info infos[2];
static struct host hosts[2];
static struct sandbox_spec spec;
static struct error err;

static int set_up(void **state)
{
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        infos[i] = (struct node_info){
            .memory_mib = 2048, .vcpus = 8, .max_sandboxes = 8, .templates = {&base, 1}};
        hosts[i] = (struct host){.info = &infos[i], .takes_work = true, .free_disk_mib = 100000};
    }
    spec = (struct sandbox_spec){
        .template_reference = "seed:latest", .vcpus = 1, .memory_mib = 512, .disk_mib = 10240};
    return 0;
}

static struct host *place(void)
{
    struct host *const all[] = {&hosts[0], &hosts[1]};
    struct placement placement;
    return placement_choose(all, 2, 0, &spec, &placement, &err) ? placement.host : NULL;
}

static void warmth_beats_room_and_labels_beat_both(void **state)
{
    host_reserve(&hosts[0], &spec);
    assert_ptr_equal(place(), &hosts[1]);
    pools_set_stock(&hosts[0].pools, &stock, limits);
    pools_note_report(&hosts[0].pools,
                      (struct pool_status_list){&(struct pool_status){stock, 2, 1}, 1});
    assert_ptr_equal(place(), &hosts[0]);
    infos[1].labels = (struct variable_list){&zone, 1};
    spec.node_labels = infos[1].labels;
    assert_ptr_equal(place(), &hosts[1]);
}

static void a_host_is_awaited_only_if_jobs_alone_are_in_the_way(void **state)
{
    struct host *const all[] = {&hosts[0], &hosts[1]};
    struct sandbox_spec job = spec;
    job.job_id = "job_1";
    struct sandbox_spec large = spec;
    large.memory_mib = infos[0].memory_mib;
    host_reserve(&hosts[0], &job);
    host_reserve(&hosts[0], &job);
    host_reserve(&hosts[1], &job);
    assert_ptr_equal(placement_await(all, 2, &large), &hosts[1]);
    host_reserve(&hosts[1], &spec);
    assert_ptr_equal(placement_await(all, 2, &large), &hosts[0]);
    host_release(&hosts[0], &job);
    host_reserve(&hosts[0], &spec);
    assert_null(placement_await(all, 2, &large));
}

static void a_preferred_vmm_beats_warmth_but_refuses_nothing(void **state)
{
    infos[0].vmm = "qemu";
    infos[1].vmm = "firecracker";
    pools_set_stock(&hosts[0].pools, &stock, limits);
    pools_note_report(&hosts[0].pools,
                      (struct pool_status_list){&(struct pool_status){stock, 2, 1}, 1});
    assert_ptr_equal(place(), &hosts[0]);
    spec.preferred_vmm = "firecracker";
    assert_ptr_equal(place(), &hosts[1]);
    hosts[1].takes_work = false;
    assert_ptr_equal(place(), &hosts[0]);
}

static void hosts_fill_exactly_and_then_refuse(void **state)
{
    int placed = 0;
    for (struct host *host = place(); host != NULL; host = place(), placed++) {
        host_reserve(host, &spec);
    }
    assert_int_equal(placed, 8);
    assert_int_equal(err.code, ERR_NO_CAPACITY);
    host_release(&hosts[1], &spec);
    assert_ptr_equal(place(), &hosts[1]);
    hosts[1].takes_work = false;
    assert_null(place());
}

static void a_refusal_names_its_cause(void **state)
{
    spec.memory_mib = 4096;
    assert_null(place());
    assert_int_equal(err.code, ERR_INVALID);
    spec.memory_mib = 512;
    static const char *const unknown[] = {"nope", "base:v2", "base@sha256:ffffffffffff"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        spec.template_reference = unknown[i];
        assert_null(place());
        assert_int_equal(err.code, ERR_NO_TEMPLATE);
        assert_contains(err.message, unknown[i]);
    }
    spec.template_reference = "base@sha256:0123456789ab";
    assert_non_null(place());
}

static void pools_grow_with_misses_and_fall_back(void **state)
{
    struct pools *pools = &hosts[0].pools;
    struct shape other = {stock.template_digest, 2, 1024};
    pools_set_stock(pools, &stock, limits);
    pools_note_claim(pools, &stock, true, limits, 1);
    assert_int_equal(pools->items[0].target, 2);
    for (int i = 0; i < 10; i++) {
        pools_note_claim(pools, &stock, false, limits, 1);
        pools_note_claim(pools, &other, false, limits, 1);
    }
    pools_shrink(pools, POOL_BURST_MS);
    assert_int_equal(pools->items[0].target, 4);
    pools_shrink(pools, 1 + POOL_BURST_MS);
    assert_int_equal(pools->items[0].target, 2);
    assert_int_equal(pools->items[1].target, 1);
    pools_shrink(pools, 1 + POOL_INTEREST_MS);
    assert_int_equal(pools->count, 1);
}

static void a_pool_of_zero_never_grows(void **state)
{
    struct pool_limits off = {.max = 4};
    pools_set_stock(&hosts[0].pools, &stock, off);
    pools_note_claim(&hosts[0].pools, &stock, false, off, 1);
    assert_int_equal(hosts[0].pools.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_host_is_awaited_only_if_jobs_alone_are_in_the_way, set_up),
        cmocka_unit_test(every_order_can_be_taken_up_again_midway),
        cmocka_unit_test(delete_works_from_every_resting_state),
        cmocka_unit_test(stale_reports_are_dropped_and_nothing_revives),
        cmocka_unit_test(a_missing_sandbox_has_failed_unless_it_was_due),
        cmocka_unit_test_setup(warmth_beats_room_and_labels_beat_both, set_up),
        cmocka_unit_test_setup(a_preferred_vmm_beats_warmth_but_refuses_nothing, set_up),
        cmocka_unit_test_setup(hosts_fill_exactly_and_then_refuse, set_up),
        cmocka_unit_test_setup(a_refusal_names_its_cause, set_up),
        cmocka_unit_test_setup(pools_grow_with_misses_and_fall_back, set_up),
        cmocka_unit_test_setup(a_pool_of_zero_never_grows, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
