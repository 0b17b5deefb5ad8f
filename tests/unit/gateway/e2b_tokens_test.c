#include "e2b/tokens.h"
#include "ports/access.h"
#include "unit.h"

enum {
    EXPIRES_AT_MS = 2000000,
};

/* The signature is from: printf '/a b:read:user:token:2000' | openssl dgst -sha256 -binary */
static const struct signed_url model = {
    .path = "/a b",
    .operation = "read",
    .user = "user",
    .expiration = "2000",
    .signature = "v1_9R/Rij7mhWZ4PuMQB+vVvFVxrlsIpi0BOMBkUzfRp24",
};

static bool is_signed_by(struct signed_url url, struct digest token)
{
    struct error err;
    struct signature *signature = signature_read(&url, EXPIRES_AT_MS, &err);
    assert_non_null(signature);
    bool is_by = signature_is_by(signature, &token);
    assert_true(signature_is_by(signature, &token) == is_by);
    signature_free(signature);
    return is_by;
}

static void a_signature_covers_every_field(void **state)
{
    static const struct digest token = {"token"};
    assert_true(is_signed_by(model, token));
    assert_false(is_signed_by(model, (struct digest){"other"}));
    struct signed_url changed[] = {model, model, model, model, model};
    changed[0].path = "/a";
    changed[1].operation = "write";
    changed[2].user = NULL;
    changed[3].expiration = "2001";
    changed[4].expiration = NULL;
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        assert_false(is_signed_by(changed[i], token));
    }
}

static void expect_refusal(const char *signature, const char *expiration, const char *message)
{
    struct signed_url url = model;
    url.signature = signature;
    url.expiration = expiration;
    struct error err;
    assert_null(signature_read(&url, EXPIRES_AT_MS, &err));
    assert_int_equal(err.code, ERR_UNAUTHORIZED);
    assert_contains(err.message, message);
}

static void malformed_and_expired_signatures_are_refused(void **state)
{
    expect_refusal(NULL, NULL, "invalid");
    expect_refusal("v1_", NULL, "invalid");
    expect_refusal("v1_AAA", NULL, "invalid");
    expect_refusal(model.signature + strlen("v1_"), NULL, "invalid");
    expect_refusal(model.signature, "1999", "signature is already expired");
    expect_refusal(model.signature, "-3000", "signature is already expired");
    expect_refusal(model.signature, "soon", "Unix seconds");
    /* Cut to fit, it would be hashed as an earlier time than it says. */
    expect_refusal(model.signature, "000000000000000000020009", "Unix seconds");
}

static void a_token_is_for_one_sandbox_and_one_purpose(void **state)
{
    const struct sandbox_record first = {.spec.secret = "first"};
    const struct sandbox_record second = {.spec.secret = "second"};
    const struct sandbox_record without_secret = {.spec.secret = ""};
    assert_true(envd_token_opens(&first, envd_token(&first).hex));
    assert_false(envd_token_opens(&first, envd_token(&second).hex));
    assert_false(envd_token_opens(&first, port_token(&first).hex));
    assert_false(envd_token_opens(&first, NULL));
    assert_false(envd_token_opens(&without_secret, envd_token(&without_secret).hex));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_covers_every_field),
        cmocka_unit_test(malformed_and_expired_signatures_are_refused),
        cmocka_unit_test(a_token_is_for_one_sandbox_and_one_purpose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
