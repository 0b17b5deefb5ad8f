#include "unit.h"

#include "gateway.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/router.h"

static void values_are_counted_outside_strings_only(void **state)
{
    assert_int_equal(json_count_values(NO_BYTES), 1);
    assert_int_equal(json_count_values(bytes_of_text("{\"a\":[1,2,3]}")), 5);
    assert_int_equal(json_count_values(bytes_of_text("[\"{,[\\\",,\"]")), 2);
    assert_int_equal(json_count_values(bytes_of_text("[\"\\\\\",1,2]")), 4);
    assert_int_equal(json_count_values(bytes_of_text("[\"unclosed,")), 2);
}

static void one_tenant_cannot_take_all_the_memory(void **state)
{
    struct request first = {.tenant = "greedy"};
    struct request second = {.tenant = "greedy"};
    struct request other = {.tenant = "modest"};
    struct error err;
    assert_true(request_claim_memory(&first, (size_t)256 * MIB, &err));
    assert_false(request_claim_memory(&second, 1, &err));
    assert_int_equal(err.code, ERR_RATE_LIMITED);
    assert_true(request_claim_memory(&other, MIB, &err));
    share_release(&first.memory_share);
    assert_true(request_claim_memory(&second, 1, &err));
    share_release(&second.memory_share);
    share_release(&other.memory_share);
}

static void gathered_output_is_bounded_and_leaves_room_for_bodies(void **state)
{
    struct request greedy[] = {{.tenant = "a"}, {.tenant = "b"}, {.tenant = "c"}};
    struct request late = {.tenant = "d"};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(greedy); i++) {
        assert_true(request_claim_output(&greedy[i], (size_t)512 * MIB));
        assert_false(request_claim_output(&greedy[i], 1));
    }
    assert_false(request_claim_output(&late, 1));
    assert_true(request_claim_memory(&greedy[0], MIB, &err));
    share_release(&greedy[0].memory_share);
    for (size_t i = 0; i < COUNT_OF(greedy); i++) {
        share_release(&greedy[i].output_share);
    }
    assert_true(request_claim_output(&late, 1));
    share_release(&late.output_share);
}

static void no_body_is_held_for_a_stranger(void **state)
{
    for (const struct surface *const *surface = gateway_surfaces; *surface != NULL; surface++) {
        for (const struct route *const *table = (*surface)->tables; *table != NULL; table++) {
            for (const struct route *route = *table; route->method != NULL; route++) {
                if (route->access == ACCESS_OPEN && route->body != BODY_STREAMED) {
                    fail_msg("%s is open, so it must be BODY_STREAMED", route->pattern);
                }
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_counted_outside_strings_only),
        cmocka_unit_test(one_tenant_cannot_take_all_the_memory),
        cmocka_unit_test(gathered_output_is_bounded_and_leaves_room_for_bodies),
        cmocka_unit_test(no_body_is_held_for_a_stranger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
