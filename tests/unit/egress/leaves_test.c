#include "http/leaves.h"

#include <openssl/x509.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "unit.h"

#define AUTO_IDENTITY __attribute__((cleanup(identity_free))) struct identity

static uint64_t serial_for(struct identity *authority, const char *host)
{
    struct error err;
    const struct parsed_identity *leaf =
        leaves_get(buffer_text(&authority->certificate), buffer_text(&authority->key), host, &err);
    assert_non_null(leaf);
    uint64_t serial = 0;
    assert_true(ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(leaf->certificate)));
    return serial;
}

static void keeps_the_leaves_that_are_in_use(void **state)
{
    AUTO_IDENTITY authority = {0};
    AUTO_IDENTITY other = {0};
    struct error err;
    assert_true(identity_issue("Tenant", NULL, &authority, &err));
    assert_true(identity_issue("Tenant", NULL, &other, &err));
    uint64_t busy = serial_for(&authority, "busy.test");
    uint64_t idle = serial_for(&authority, "idle.test");
    assert_int_not_equal(serial_for(&other, "busy.test"), busy);

    for (int i = 0; i < LEAVES_MAX; i++) {
        AUTO_FREE char *host = text_format("n%d.test", i);
        serial_for(&authority, host);
        assert_int_equal(serial_for(&authority, "busy.test"), busy);
    }
    assert_int_not_equal(serial_for(&authority, "idle.test"), idle);

    /* The certificate alone, which every guest has, does not open the cache. */
    assert_null(leaves_get(buffer_text(&authority.certificate), buffer_text(&other.key),
                           "busy.test", &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_the_leaves_that_are_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
