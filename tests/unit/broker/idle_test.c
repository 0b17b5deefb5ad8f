/* Idle policies, and where a snapshot is restored. */
#include "unit.h"

#include "common/core/memory.h"
#include "rules/idle.h"
#include "rules/placement.h"

static const struct idle_stage stages[] = {
    {0, ACTION_PAUSE}, {10, ACTION_SUSPEND}, {20, ACTION_STOP}, {30, ACTION_DELETE}};

static struct sandbox_record staged(enum sandbox_state state)
{
    return (struct sandbox_record){
        .state = state,
        .expires_at = 100,
        .spec.deadline = {.timeout_ms = 50, .pause = true, .spare_paused = true},
        .spec.idle.stages = {stages, COUNT_OF(stages)},
    };
}

static void assert_step(struct sandbox_record record, uint64_t now, unsigned action,
                        uint64_t due_at)
{
    struct idle_step step = idle_next(&record, now);
    assert_int_equal(step.action, action);
    assert_int_equal(step.due_at, due_at);
}

static void stages_that_change_nothing_or_are_overtaken_are_skipped(void **state)
{
    assert_step(staged(STATE_RUNNING), 500, 0, 0);
    assert_step(staged(STATE_PAUSED), 100, ACTION_SUSPEND, 110);
    assert_step(staged(STATE_PAUSED), 125, ACTION_STOP, 120);
    assert_step(staged(STATE_SUSPENDED), 0, ACTION_STOP, 120);
    assert_step(staged(STATE_STOPPED), 0, ACTION_DELETE, 130);
}

static void a_stored_sandbox_expires_as_a_paused_one_would(void **state)
{
    struct sandbox_record record = {.state = STATE_SUSPENDED, .expires_at = 100};
    assert_step(record, 0, ACTION_DELETE, 100);
    record.spec.deadline.spare_paused = true;
    assert_step(record, 500, 0, 0);
}

static void a_move_leaves_a_fixed_deadline_where_it_was(void **state)
{
    struct sandbox_record record = staged(STATE_SUSPENDED);
    struct operation_record wake = {.action = ACTION_WAKE, .began_in = STATE_SUSPENDED};
    record.spec.deadline.fixed = true;
    assert_int_equal(idle_timeout_on_restore(&record, &wake, 90), 50);
    record.displaced = true;
    assert_int_equal(idle_timeout_on_restore(&record, &wake, 90), 10);
    assert_step(record, 90, ACTION_WAKE, 90);
    assert_step(record, 100, ACTION_SUSPEND, 100);
    record.spec.deadline.pause = false;
    assert_step(record, 100, ACTION_DELETE, 100);
}

static void a_restore_prefers_a_copy_and_needs_a_compatible_host(void **state)
{
    struct node_info infos[] = {
        {.name = "a", .compatibility = "x", .memory_mib = 4096, .vcpus = 8, .max_sandboxes = 8},
        {.name = "b", .compatibility = "x", .memory_mib = 1024, .vcpus = 8, .max_sandboxes = 8},
    };
    struct host other = {.info = &infos[0], .takes_work = true};
    struct host holder = {.info = &infos[1], .takes_work = true, .used_memory_mib = 512};
    struct host *hosts[] = {&other, &holder};
    struct sandbox_spec spec = {.vcpus = 1, .memory_mib = 512};
    struct snapshot_record snapshot = {
        .description = {.id = "snap_1", .compatibility = "x"},
        .holders = {&infos[1].name, 1},
        .durable = true,
    };
    struct error err;
    assert_ptr_equal(placement_choose_for(hosts, 2, &spec, &snapshot, &err), &holder);
    holder.takes_work = false;
    assert_ptr_equal(placement_choose_for(hosts, 2, &spec, &snapshot, &err), &other);

    snapshot.durable = false;
    assert_null(placement_choose_for(hosts, 2, &spec, &snapshot, &err));
    assert_int_equal(err.code, ERR_NO_CAPACITY);
    assert_null(placement_choose_for(hosts, 1, &spec, &snapshot, &err));
    assert_int_equal(err.code, ERR_SNAPSHOT_MISSING);

    snapshot.durable = true;
    snapshot.description.compatibility = "y";
    assert_null(placement_choose_for(hosts, 2, &spec, &snapshot, &err));
    assert_int_equal(err.code, ERR_SNAPSHOT_INCOMPATIBLE);
    infos[0].former_compatibility = "y";
    assert_ptr_equal(placement_choose_for(hosts, 2, &spec, &snapshot, &err), &other);
    snapshot.description.compatibility = "z";
    snapshot.description.disk_only = true;
    assert_ptr_equal(placement_choose_for(hosts, 2, &spec, &snapshot, &err), &other);
}

static void a_refusal_names_the_vmm_and_cpu_that_are_needed(void **state)
{
    struct node_info infos[] = {
        {.name = "a",
         .compatibility = "x",
         .vmm = "qemu",
         .vmm_version = "7.2.22",
         .accelerator = "kvm",
         .cpu_model = "Xeon",
         .memory_mib = 4096,
         .vcpus = 8,
         .max_sandboxes = 8},
        {.name = "b", .compatibility = "y", .memory_mib = 512, .vcpus = 8, .max_sandboxes = 8},
    };
    struct host empty = {.info = &infos[0], .takes_work = true};
    struct host full = {.info = &infos[1], .takes_work = true, .used_memory_mib = 512};
    struct host *hosts[] = {&empty, &full};
    struct sandbox_spec spec = {.vcpus = 1, .memory_mib = 512};
    struct snapshot_record snapshot = {
        .description = {.id = "snap_1", .compatibility = "y", .taken_with = "firecracker on EPYC"},
        .durable = true,
    };
    struct error err;
    assert_null(placement_choose_for(hosts, 1, &spec, &snapshot, &err));
    assert_int_equal(err.code, ERR_SNAPSHOT_INCOMPATIBLE);
    assert_non_null(strstr(err.message, "it needs firecracker on EPYC"));
    assert_non_null(strstr(err.message, "a, for one, has qemu 7.2.22 (kvm) on Xeon"));

    assert_null(placement_choose_for(hosts, 2, &spec, &snapshot, &err));
    assert_int_equal(err.code, ERR_NO_CAPACITY);
    assert_non_null(strstr(err.message, "needs its own VMM and CPU"));
    full.used_memory_mib = 0;
    assert_ptr_equal(placement_choose_for(hosts, 2, &spec, &snapshot, &err), &full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stages_that_change_nothing_or_are_overtaken_are_skipped),
        cmocka_unit_test(a_stored_sandbox_expires_as_a_paused_one_would),
        cmocka_unit_test(a_move_leaves_a_fixed_deadline_where_it_was),
        cmocka_unit_test(a_restore_prefers_a_copy_and_needs_a_compatible_host),
        cmocka_unit_test(a_refusal_names_the_vmm_and_cpu_that_are_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
