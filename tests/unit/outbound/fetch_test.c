#include <uv.h>

#include "canned_server.h"
#include "common/outbound/fetch.h"

static struct {
    bool is_done;
    struct error err;
    uint64_t retry_after_ms;
    char *header;
} outcome;

static int bundles_parsed;

/* Takes the place of OpenSSL's, which libcurl calls. No certificate is checked here. */
int X509_STORE_load_file(void *store, const char *path);
int X509_STORE_load_file(void *store, const char *path)
{
    bundles_parsed++;
    return 1;
}

static void on_response(void *context, const struct fetch_response *response,
                        const struct error *err)
{
    outcome.is_done = true;
    outcome.err = err != NULL ? *err : (struct error){0};
    if (err == NULL) {
        free(outcome.header);
        outcome.header = fetch_header(response, "X-Listed");
        outcome.retry_after_ms = response->retry_after_ms;
    }
}

static void get(const char *scheme)
{
    AUTO_FREE char *url = text_format("%s://%s/", scheme, canned.host);
    fetch(&(struct fetch_request){.method = "GET", .url = url}, on_response, NULL);
    for (outcome.is_done = false; !outcome.is_done;) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

static void reads_repeated_headers_and_both_forms_of_retry_after(void **state)
{
    static const char *const answers[] = {
        CANNED(429, "Retry-After: 7\r\nX-Listed: a\r\nx-listed: b\r\n"),
        CANNED(429, "Retry-After: Sat, 01 Jan 2000 00:00:00 GMT\r\n"),
        NULL,
    };
    canned_listen();
    canned_start(answers);
    get("http");
    assert_string_equal(outcome.header, "a, b");
    assert_int_equal(outcome.retry_after_ms, 7000);
    get("http");
    assert_string_equal(outcome.header, "");
    assert_int_equal(outcome.retry_after_ms, 0);
    assert_int_equal(canned_stop(), 2);
}

static void the_systems_authorities_are_parsed_once(void **state)
{
    static const char *const answers[] = {CANNED_HANG_UP, CANNED_HANG_UP, CANNED_HANG_UP, NULL};
    unsetenv("SSL_CERT_FILE");
    canned_listen();
    canned_start(answers);
    for (int i = 0; i < 3; i++) {
        get("https");
        assert_int_equal(outcome.err.code, ERR_UNAVAILABLE);
    }
    assert_int_equal(canned_stop(), 3);
    assert_int_equal(bundles_parsed, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_repeated_headers_and_both_forms_of_retry_after),
        cmocka_unit_test(the_systems_authorities_are_parsed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
