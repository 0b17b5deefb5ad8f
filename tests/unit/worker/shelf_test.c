/* A worker's cache of layers, on real files. */
#include "unit.h"

#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "store/folders.h"
#include "templates/layer.h"

enum {
    CACHE_MIB = 8,
};

static struct error err;

static int make_shelf(void **state)
{
    folders.state = text_copy("/tmp/warren-shelf-XXXXXX");
    settings.template_cache_mib = CACHE_MIB;
    return mkdtemp(folders.state) != NULL && shelf_setup(&err) ? 0 : -1;
}

static int remove_shelf(void **state)
{
    AUTO_FREE char *folder = TAKE(folders.state);
    return folder_remove(folder, &err) ? 0 : -1;
}

static bool give_zeros(void *context, struct sink sink, struct error *failure)
{
    static const uint8_t zeros[MIB];
    bool is_taken = true;
    for (size_t left = *(const size_t *)context; is_taken && left > 0; left--) {
        is_taken = sink.write(sink.context, BYTES_OF(zeros, sizeof(zeros)), failure);
    }
    return is_taken;
}

/* The digest is empty after a failure. */
static struct digest admit(uint64_t claimed_mib, size_t given_mib)
{
    struct holds holds = {0};
    struct digest digest = {0};
    layer_admit(claimed_mib * MIB, give_zeros, &given_mib, &holds, &digest, &err);
    shelf_release(&holds);
    return digest;
}

static bool is_on_shelf(struct digest digest)
{
    AUTO_FREE char *path = shelf_path(digest.hex);
    return !text_is_empty(digest.hex) && access(path, F_OK) == 0;
}

static void a_claimed_size_evicts_nothing(void **state)
{
    struct digest cached = admit(2, 2);
    assert_false(is_on_shelf(admit(DISK_MIB_MAX, 1)));
    assert_int_equal(err.code, ERR_TEMPLATE_DAMAGED);
    assert_true(is_on_shelf(cached));
}

static void bytes_that_arrive_do(void **state)
{
    struct digest older = admit(3, 3);
    struct digest newer = admit(CACHE_MIB - 3, CACHE_MIB - 3);
    assert_true(is_on_shelf(older) && is_on_shelf(newer));
    struct digest newest = admit(CACHE_MIB, CACHE_MIB);
    assert_true(is_on_shelf(newest));
    assert_false(is_on_shelf(older) || is_on_shelf(newer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_claimed_size_evicts_nothing, make_shelf, remove_shelf),
        cmocka_unit_test_setup_teardown(bytes_that_arrive_do, make_shelf, remove_shelf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
