/* The registry's client, against answers that a healthy registry never gives. */
#include "builds/registry.h"
#include "canned_server.h"
#include "common/host/settings.h"

#define TOKEN(token) CANNED(200, "") "{\"token\": \"" token "\"}"
/* It ends before the length that it gives. */
#define CUT_OFF(status, body) CANNED(status, "Content-Length: 100\r\n") body

static struct error failure;
static struct gathering received;

/* Call canned_listen first. Returns how many requests it took. */
static size_t get_blob(const char *const *answers)
{
    canned_start(answers);
    settings.registry_allow = "127.0.0.1";
    settings.registry_plain_http = canned.host;
    settings.registry_mirror = "";
    failure = (struct error){0};
    assert_true(registry_setup(&failure));
    AUTO_FREE char *name = text_format("%s/team/app", canned.host);
    struct reference reference;
    assert_true(reference_parse(name, &reference, &failure));
    struct registry registry;
    registry_open(&registry, &reference, &(struct build_source){0});
    buffer_free(&received.bytes);
    received.size_max = KIB;
    registry_get(&registry, "blobs", "digest", sink_gather(&received), &failure);
    registry_close(&registry);
    return canned_stop();
}

static char *challenge_with(const char *parameters)
{
    return text_format(CANNED(401, "WWW-Authenticate: Basic realm=\"other\"\r\n"
                                   "WWW-Authenticate: Bearer realm=\"http://%s/token\"%s\r\n"),
                       canned.host, parameters);
}

static void a_token_is_asked_for_the_scopes_that_the_registry_names(void **state)
{
    canned_listen();
    AUTO_FREE char *challenge = challenge_with(",scope=\"a:b repository:team/app:pull\",service=s");
    assert_int_equal(get_blob((const char *[]){challenge, TOKEN("t"), CANNED(200, "") "x", NULL}),
                     3);
    assert_contains(canned_request(1),
                    "/token?scope=a%3Ab&scope=repository%3Ateam%2Fapp%3Apull&service=s ");
    assert_contains(canned_request(2), "Authorization: Bearer t\r\n");
}

static void a_download_goes_on_from_each_cut_and_outlives_its_token(void **state)
{
    canned_listen();
    AUTO_FREE char *challenge = challenge_with("");
    const char *answers[] = {
        challenge,
        TOKEN("first"),
        CUT_OFF(200, "0"),
        challenge,
        TOKEN("second"),
        CUT_OFF(206, "1"),
        CUT_OFF(206, "2"),
        CUT_OFF(200, "0123"),
        CUT_OFF(206, "4"),
        CUT_OFF(206, "5"),
        CANNED(416, ""),
        CANNED(200, "") "0123456",
        NULL,
    };
    assert_int_equal(get_blob(answers), 12);
    assert_string_equal(failure.message, "");
    assert_string_equal(buffer_text(&received.bytes), "0123456");
    assert_contains(canned_request(6), "Range: bytes=2-\r\nAuthorization: Bearer second\r\n");
    assert_null(strstr(canned_request(11), "Range:"));
}

static void a_refused_token_is_not_asked_for_again(void **state)
{
    canned_listen();
    AUTO_FREE char *challenge = challenge_with("");
    assert_int_equal(get_blob((const char *[]){challenge, TOKEN("t"), challenge, TOKEN("t"), NULL}),
                     3);
    assert_contains(failure.message, "wants other credentials");
}

static void a_short_wait_is_kept_and_a_long_one_is_named(void **state)
{
    canned_listen();
    const char *answers[] = {
        CANNED(429, "Retry-After: 1\r\n"),
        CANNED(429, "Retry-After: 3600\r\n") "{\"errors\": [{\"message\": \"too many pulls\"}]}",
        CANNED(200, ""),
        NULL,
    };
    assert_int_equal(get_blob(answers), 2);
    assert_true(canned.times_ms[1] - canned.times_ms[0] >= 1000);
    assert_contains(failure.message, "for 3600 seconds: it answered 429: too many pulls");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_asked_for_the_scopes_that_the_registry_names),
        cmocka_unit_test(a_download_goes_on_from_each_cut_and_outlives_its_token),
        cmocka_unit_test(a_refused_token_is_not_asked_for_again),
        cmocka_unit_test(a_short_wait_is_kept_and_a_long_one_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
