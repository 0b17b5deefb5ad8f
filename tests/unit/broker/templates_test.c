#include "common/core/memory.h"
#include "common/core/text.h"
#include "rules/placement.h"
#include "rules/versions.h"
#include "unit.h"

static struct template_record *record;
static struct error err;

static int set_up(void **state)
{
    record = MESSAGE_COPY(template_record, &(struct template_record){.name = "app"});
    return 0;
}

static int tear_down(void **state)
{
    free(record);
    return 0;
}

static bool build(int number, int content, const char *tag)
{
    AUTO_FREE char *id = text_format(BUILD_ID_PREFIX "%d", number);
    AUTO_FREE char *digest = text_format("sha256:%03dfff", content);
    struct template_version version = {id, .digest = digest};
    struct template_record *changed =
        versions_tag(record, &version, (struct texts){&tag, 1}, 1, &err);
    if (changed != NULL) {
        free(record);
        record = changed;
    }
    return changed != NULL;
}

static const char *build_of(const char *reference)
{
    const struct template_version *version = versions_find(record, reference, &err);
    return version == NULL ? "none" : version->build_id;
}

static void references_find_their_version(void **state)
{
    build(1, 1, "v1");
    assert_string_equal(build_of("app"), "none");
    assert_contains(err.message, "no tag `latest`; its tags are: v1");
    build(2, 2, "default");
    build(3, 3, "latest");
    assert_string_equal(build_of("app"), "bld_3");
    assert_string_equal(build_of("app:default"), "bld_3");
    assert_string_equal(build_of("app:v1"), "bld_1");
    assert_string_equal(build_of("app@sha256:002"), "bld_2");
    assert_string_equal(build_of("app:2"), "bld_2");
    assert_string_equal(build_of("app@sha256:004"), "none");
}

static void only_untagged_versions_age_out(void **state)
{
    build(0, 0, "kept");
    for (int i = 1; i <= 50; i++) {
        build(i, i, "latest");
    }
    for (int i = 51; i <= 100; i++) {
        build(i, 50, "latest");
    }
    assert_int_equal(record->versions.count, 2 + TEMPLATE_UNTAGGED_MAX);
    assert_string_equal(build_of("app:kept"), "bld_0");
    assert_string_equal(build_of("app@sha256:040"), "bld_40");
    assert_string_equal(build_of("app@sha256:039"), "none");
}

static void tags_are_bounded(void **state)
{
    for (int i = 0; i < TEMPLATE_TAGS_MAX + 20; i++) {
        AUTO_FREE char *tag = text_format("t%d", i % TEMPLATE_TAGS_MAX);
        assert_true(build(i, i, tag));
    }
    assert_int_equal(record->versions.count, TEMPLATE_VERSIONS_MAX);
    assert_false(build(999, 999, "more"));
    assert_int_equal(err.code, ERR_QUOTA);
}

static void built_templates_are_placed_and_pooled(void **state)
{
    static const struct template_info base = {"base", "sha256:0"};
    struct node_info info = {
        .memory_mib = 8192, .vcpus = 16, .max_sandboxes = 16, .templates = {&base, 1}};
    struct node_info former = info;
    info.runs_built = true;
    static struct host hosts[3];
    struct host *const all[] = {&hosts[0], &hosts[1], &hosts[2]};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        hosts[i] = (struct host){.info = i == 0 ? &former : &info, .takes_work = true};
    }
    struct sandbox_spec spec = {"app:v1", .vcpus = 1, .memory_mib = 512,
                                .built_digest = "sha256:1"};
    struct placement placement;
    assert_false(placement_choose(all, 1, 0, &spec, &placement, &err));

    /* The host that has it is chosen until it is half full. */
    host_remember(&hosts[2], spec.built_digest);
    while (placement_choose(all, 3, 0, &spec, &placement, &err) && placement.host == &hosts[2]) {
        host_reserve(placement.host, &spec);
    }
    assert_int_equal(hosts[2].sandboxes, 8);
    assert_ptr_equal(placement.host, &hosts[1]);
    assert_string_equal(placement.shape.template_digest, "sha256:1");

    placement_spread(all, 3, &spec, 5);
    pools_shrink(&hosts[1].pools, POOL_INTEREST_MS);
    assert_int_equal(hosts[0].pools.count, 0);
    assert_in_range(hosts[1].pools.items[0].target, 2, 3);
    assert_int_equal(hosts[1].pools.items[0].target + hosts[2].pools.items[0].target, 5);
    pools_clear_reserved(&hosts[1].pools);
    pools_shrink(&hosts[1].pools, POOL_INTEREST_MS);
    assert_int_equal(hosts[1].pools.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(references_find_their_version, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_untagged_versions_age_out, set_up, tear_down),
        cmocka_unit_test_setup_teardown(tags_are_bounded, set_up, tear_down),
        cmocka_unit_test(built_templates_are_placed_and_pooled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
