#include "common/host/identity.h"

#include <openssl/x509v3.h>

#include "unit.h"

static struct parsed_identity new_authority(void)
{
    struct identity pem = {0};
    struct parsed_identity authority = {0};
    struct error err;
    assert_true(identity_issue("An authority", NULL, &pem, &err));
    assert_true(
        identity_parse(buffer_bytes(&pem.certificate), buffer_bytes(&pem.key), &authority, &err));
    identity_free(&pem);
    return authority;
}

/* With the flag that Python sets since 3.13. */
static int verify_strictly(X509 *certificate, X509 *authority)
{
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    X509_STORE_add_cert(store, authority);
    X509_STORE_set_flags(store, X509_V_FLAG_X509_STRICT);
    X509_STORE_set_purpose(store, X509_PURPOSE_SSL_SERVER);
    X509_STORE_CTX_init(context, store, certificate, NULL);
    X509_verify_cert(context);
    int result = X509_STORE_CTX_get_error(context);
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return result;
}

static void servers_certificates_pass_strict_checks(void **state)
{
    static const char *const hosts[] = {
        "example.com",
        "a-name-that-is-longer-than-a-common-name-may-be.s3.dualstack.eu-central-1.example.com",
        "192.0.2.1",
    };
    struct parsed_identity authority = new_authority();
    struct parsed_identity stranger = new_authority();
    for (size_t i = 0; i < sizeof(hosts) / sizeof(hosts[0]); i++) {
        struct parsed_identity leaf = {0};
        struct error err;
        assert_true(identity_issue_for_server(hosts[i], &authority, 1, &leaf, &err));
        assert_int_equal(verify_strictly(leaf.certificate, authority.certificate), X509_V_OK);
        assert_int_not_equal(verify_strictly(leaf.certificate, stranger.certificate), X509_V_OK);
        assert_true(X509_check_host(leaf.certificate, hosts[i], 0, 0, NULL) == 1 ||
                    X509_check_ip_asc(leaf.certificate, hosts[i], 0) == 1);
        parsed_identity_free(&leaf);
    }
    parsed_identity_free(&authority);
    parsed_identity_free(&stranger);
}

static void a_name_cannot_bring_another(void **state)
{
    struct parsed_identity authority = new_authority();
    struct parsed_identity leaf = {0};
    struct error err;
    assert_false(identity_issue_for_server("a.test,DNS:b.test", &authority, 1, &leaf, &err));
    assert_contains(err.message, "malformed");
    parsed_identity_free(&leaf);
    parsed_identity_free(&authority);
}

static void an_authority_needs_its_own_key(void **state)
{
    struct identity one = {0};
    struct identity other = {0};
    struct parsed_identity parsed = {0};
    struct error err;
    assert_true(identity_issue("One", NULL, &one, &err));
    assert_true(identity_issue("Other", NULL, &other, &err));
    assert_false(
        identity_parse(buffer_bytes(&one.certificate), buffer_bytes(&other.key), &parsed, &err));
    parsed_identity_free(&parsed);
    assert_false(identity_parse(NO_BYTES, NO_BYTES, &parsed, &err));
    identity_free(&one);
    identity_free(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(servers_certificates_pass_strict_checks),
        cmocka_unit_test(a_name_cannot_bring_another),
        cmocka_unit_test(an_authority_needs_its_own_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
