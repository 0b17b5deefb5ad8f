#include "e2b/target.h"
#include "unit.h"

#define LABEL "0193f6a1b2c37d4e8f90a1b2c3d4e5f6"

static struct e2b_target target_of(const char *host, const char *label, const char *port)
{
    struct http_header headers[2];
    struct http_request http = {.host = host, .headers = headers};
    if (label != NULL) {
        headers[http.header_count++] = (struct http_header){"e2b-sandbox-id", label};
    }
    if (port != NULL) {
        headers[http.header_count++] = (struct http_header){"e2b-sandbox-port", port};
    }
    return e2b_target_of(&http);
}

static void a_host_name_overrules_the_headers(void **state)
{
    struct e2b_target target = target_of("3000-" LABEL ".example.test:443", "other", "80");
    assert_int_equal(target.routing, ROUTED_BY_HOST);
    assert_int_equal(target.port, 3000);
    assert_string_equal(target.label, LABEL);
}

static void a_host_name_has_no_case(void **state)
{
    struct e2b_target target = target_of("1-0193F6A1B2C37D4E8F90A1B2C3D4E5F6.A", NULL, NULL);
    assert_string_equal(target.label, LABEL);
}

static void other_host_names_are_the_apis(void **state)
{
    static const char *const hosts[] = {
        "",
        "127.0.0.1:8080",
        "[::1]:8080",
        "10-0-0-1.example.test",
        ("80-" LABEL),
        ("0-" LABEL ".a"),
        ("65536-" LABEL ".a"),
        ("-" LABEL ".a"),
        ("80-" LABEL "0.a"),
        ("80-" LABEL LABEL LABEL ".a"),
        ("a.80-" LABEL ".a"),
        NULL,
    };
    for (const char *const *host = hosts; *host != NULL; host++) {
        struct e2b_target target = target_of(*host, NULL, NULL);
        assert_int_equal(target.routing, ROUTED_NOWHERE);
        assert_int_equal(target.port, 0);
    }
}

static void headers_route_only_together(void **state)
{
    struct e2b_target target = target_of("localhost", LABEL, "49983");
    assert_int_equal(target.routing, ROUTED_BY_HEADERS);
    assert_int_equal(target.port, ENVD_PORT);
    assert_int_equal(target_of("localhost", LABEL, NULL).routing, ROUTED_BADLY);
    assert_int_equal(target_of("localhost", NULL, "80").routing, ROUTED_BADLY);
    assert_int_equal(target_of("localhost", LABEL, "http").routing, ROUTED_BADLY);
    assert_int_equal(target_of("localhost", NULL, "80").port, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_name_overrules_the_headers),
        cmocka_unit_test(a_host_name_has_no_case),
        cmocka_unit_test(other_host_names_are_the_apis),
        cmocka_unit_test(headers_route_only_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
