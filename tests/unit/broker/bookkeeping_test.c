/* What the broker keeps in memory is bounded, and given back. The loop never runs here, so no write
 * goes out to Redis. */
#include "unit.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "nodes.h"
#include "templates/images.h"
#include "templates/objects.h"

static struct error err;

static bool add_upload(const char *tenant, unsigned number)
{
    AUTO_FREE char *name = text_format("uploads/%064x", number);
    return object_reserve(tenant, name, 1, &err);
}

static void tiny_uploads_are_limited_in_number(void **state)
{
    settings.template_storage_mib = 1024 * 1024;
    for (unsigned i = 0; i < OBJECTS_PER_TENANT_MAX; i++) {
        assert_int_equal(objects_are_crowded("a"), i > OBJECTS_PER_TENANT_MAX / 4 * 3);
        assert_true(add_upload("a", i));
    }
    assert_false(add_upload("a", OBJECTS_PER_TENANT_MAX));
    assert_int_equal(err.code, ERR_QUOTA);
    assert_contains(err.message, "100000 uploads");
    assert_true(add_upload("a", 0));
    assert_true(add_upload("b", OBJECTS_PER_TENANT_MAX));
}

static char *digest_of(unsigned number)
{
    return text_format("sha256:%064x", number);
}

static bool add_large_image(const char *tenant, unsigned number)
{
    AUTO_FREE char *digest = digest_of(number);
    AUTO_FREE char *command = text_format("%*s", TEMPLATE_COMMAND_MAX, "");
    struct template_descriptor descriptor = {.digest = digest, .config.start_command = command};
    return image_add(tenant, &descriptor, &err);
}

static void descriptors_are_limited_in_size(void **state)
{
    const unsigned most = IMAGES_MIB_PER_TENANT_MAX * MIB / TEMPLATE_COMMAND_MAX;
    unsigned count = 0;
    while (count <= most && add_large_image("a", count)) {
        count++;
    }
    assert_in_range(count, most * 95 / 100, most);
    assert_int_equal(err.code, ERR_QUOTA);
    assert_true(images_are_crowded("a"));
    assert_true(add_large_image("a", 0));
    assert_true(add_large_image("b", count));

    AUTO_FREE char *first = digest_of(0);
    image_erase(image_find("a", first, &err));
    assert_true(add_large_image("a", count));
}

/* The sanitizers tell if it is freed too early, or never. */
static void a_removed_node_lasts_only_while_it_is_held(void **state)
{
    struct node_info info = {.name = "a", .order_address = "ipc:///nonexistent/orders"};
    struct node *registered = node_register(&info, &err);
    assert_non_null(registered);
    AUTO_NODE node = node_hold(registered);
    node_remove(node);
    assert_null(node_find("a"));
    assert_null(node->orders);
    assert_string_equal(node->record->info.name, "a");
    assert_int_equal(node->holds, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_uploads_are_limited_in_number),
        cmocka_unit_test(descriptors_are_limited_in_size),
        cmocka_unit_test(a_removed_node_lasts_only_while_it_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
