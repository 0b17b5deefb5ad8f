#include "unit.h"

#include "sandboxes/deadline.h"

enum {
    T0 = 1000000,
    MINUTE = 60000,
};

static const struct deadline_change no_change;

static struct claim_record started(struct deadline rule)
{
    struct claim_record claim = {.deadline = rule};
    deadline_restart(&claim, T0);
    return claim;
}

static void use_restarts_only_an_idle_timeout(void **state)
{
    struct claim_record idle = started((struct deadline){.timeout_ms = MINUTE});
    struct claim_record fixed = started((struct deadline){.timeout_ms = MINUTE, .fixed = true});
    assert_true(deadline_use(&idle, T0 + 5));
    assert_false(deadline_use(&fixed, T0 + 5));
    assert_int_equal(deadline_verdict(&fixed, T0 + MINUTE - 1), VERDICT_NONE);
    assert_int_equal(deadline_verdict(&fixed, T0 + MINUTE), VERDICT_DELETE);
    assert_int_equal(deadline_verdict(&idle, T0 + MINUTE), VERDICT_NONE);
    assert_int_equal(deadline_verdict(&idle, T0 + MINUTE + 5), VERDICT_DELETE);
}

static void no_timeout_or_a_vast_one_never_expires(void **state)
{
    struct claim_record none = started((struct deadline){0});
    struct claim_record vast = started((struct deadline){.timeout_ms = UINT64_MAX});
    assert_int_equal(deadline_verdict(&none, UINT64_MAX - 1), VERDICT_NONE);
    assert_int_equal(deadline_verdict(&vast, UINT64_MAX - 1), VERDICT_NONE);
}

static void a_paused_sandbox_expires_unless_spared(void **state)
{
    struct claim_record claim = started((struct deadline){.timeout_ms = MINUTE});
    claim.paused = true;
    assert_false(deadline_use(&claim, T0 + 5));
    assert_int_equal(deadline_verdict(&claim, T0 + MINUTE), VERDICT_DELETE);
    claim.deadline.spare_paused = true;
    assert_int_equal(deadline_verdict(&claim, T0 + MINUTE), VERDICT_NONE);
}

static void a_sandbox_that_paused_itself_does_so_again(void **state)
{
    struct claim_record claim =
        started((struct deadline){.timeout_ms = MINUTE, .fixed = true, .pause = true});
    assert_int_equal(deadline_verdict(&claim, T0 + MINUTE), VERDICT_PAUSE);
    claim.paused = true;
    assert_int_equal(deadline_verdict(&claim, T0 + 9 * MINUTE), VERDICT_NONE);
    deadline_resume(&claim, &no_change, T0 + 9 * MINUTE);
    assert_int_equal(deadline_verdict(&claim, T0 + 10 * MINUTE - 1), VERDICT_NONE);
    assert_int_equal(deadline_verdict(&claim, T0 + 10 * MINUTE), VERDICT_PAUSE);
}

static void a_pause_does_not_stretch_a_fixed_deadline(void **state)
{
    struct claim_record claim = started((struct deadline){.timeout_ms = MINUTE, .fixed = true});
    claim.paused = true;
    deadline_resume(&claim, &no_change, T0 + 5);
    assert_int_equal(claim.expires_at, T0 + MINUTE);
}

static void only_extend_protects_a_running_sandbox(void **state)
{
    const struct deadline_change shorter = {.timeout_ms = 10, .only_extend = true};
    struct claim_record claim = started((struct deadline){.timeout_ms = MINUTE, .fixed = true});
    deadline_resume(&claim, &shorter, T0);
    assert_int_equal(claim.expires_at, T0 + MINUTE);
    claim.paused = true;
    deadline_resume(&claim, &shorter, T0);
    assert_int_equal(claim.expires_at, T0 + 10);
    deadline_change(&claim, &(struct deadline_change){.timeout_ms = 3}, T0);
    assert_int_equal(claim.expires_at, T0 + 3);
}

static void adoption_gives_clients_time_to_return(void **state)
{
    struct claim_record idle = started((struct deadline){.timeout_ms = MINUTE});
    struct claim_record fixed = started((struct deadline){.timeout_ms = MINUTE, .fixed = true});
    deadline_adopt(&idle, T0 + 2 * MINUTE);
    deadline_adopt(&fixed, T0 + 2 * MINUTE);
    assert_int_equal(deadline_verdict(&idle, T0 + 2 * MINUTE + 1000), VERDICT_NONE);
    assert_int_equal(deadline_verdict(&idle, T0 + 3 * MINUTE - 1), VERDICT_DELETE);
    assert_int_equal(deadline_verdict(&fixed, T0 + 2 * MINUTE), VERDICT_DELETE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(use_restarts_only_an_idle_timeout),
        cmocka_unit_test(no_timeout_or_a_vast_one_never_expires),
        cmocka_unit_test(a_paused_sandbox_expires_unless_spared),
        cmocka_unit_test(a_sandbox_that_paused_itself_does_so_again),
        cmocka_unit_test(a_pause_does_not_stretch_a_fixed_deadline),
        cmocka_unit_test(only_extend_protects_a_running_sandbox),
        cmocka_unit_test(adoption_gives_clients_time_to_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
