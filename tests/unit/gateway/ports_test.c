/* Who may reach a port, what it is called, and which headers cross the proxy. */
#include "unit.h"

#include "common/host/settings.h"
#include "ports/access.h"
#include "ports/names.h"
#include "ports/rewrite.h"

#define SANDBOX_ID "sbx_0193a7c2-5b1e-7d40-8f6a-0123456789ab"
#define LABEL "0193a7c25b1e7d408f6a0123456789ab"

static void access_follows_the_exposure_and_then_the_ingress(void **state)
{
    const struct sandbox_record native = {.spec = {.secret = "one"}};
    const struct sandbox_record open = {
        .spec = {.secret = "two", .ingress_json = "{\"public\":true}"}};
    const struct sandbox_record secretless = {.spec = {.secret = ""}};
    const struct port_exposure private = {0};
    const struct port_exposure public = {.is_public = true};
    const struct port_exposure closed = {.is_public = true, .closed = true};
    const struct {
        const struct sandbox_record *sandbox;
        const struct port_exposure *exposure;
        bool anyone;
        bool token_holder;
    } cases[] = {
        {&native, NULL, false, true},      {&native, &public, true, true},
        {&native, &closed, false, false},  {&open, NULL, true, true},
        {&open, &private, false, true},    {&open, &closed, false, false},
        {&secretless, NULL, false, false},
    };
    const struct digest foreign = port_token(&(struct sandbox_record){.spec = {.secret = "other"}});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct sandbox_record *sandbox = cases[i].sandbox;
        const struct port_exposure *exposure = cases[i].exposure;
        const struct digest own = port_token(sandbox);
        struct error err;
        assert_int_equal(port_check_access(sandbox, 80, exposure, NULL, &err), cases[i].anyone);
        assert_int_equal(port_check_access(sandbox, 80, exposure, foreign.hex, &err),
                         cases[i].anyone);
        assert_int_equal(port_check_access(sandbox, 80, exposure, own.hex, &err),
                         cases[i].token_holder);
    }
}

static void labels_map_to_ids_and_back(void **state)
{
    struct id id = sandbox_label(SANDBOX_ID);
    assert_string_equal(id.text, LABEL);
    assert_true(sandbox_id_of_label(LABEL, &id));
    assert_string_equal(id.text, SANDBOX_ID);
    assert_false(sandbox_id_of_label(LABEL "0", &id));
    assert_false(sandbox_id_of_label("z193a7c25b1e7d408f6a0123456789ab", &id));
}

static void a_url_lies_under_the_domain(void **state)
{
    static const char *const cases[][3] = {
        {"", "127.0.0.1:8080", "http://80-" LABEL ".localhost:8080"},
        {"", "[::1]", "http://80-" LABEL ".localhost"},
        {"", "1.example.test", "http://80-" LABEL ".1.example.test"},
        {"boxes.test", "127.0.0.1", "http://80-" LABEL ".boxes.test"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        settings.domain = cases[i][0];
        AUTO_FREE char *url = port_url(&(struct http_request){.host = cases[i][1]}, SANDBOX_ID, 80);
        assert_string_equal(url, cases[i][2]);
    }
}

static void no_token_reaches_the_guest(void **state)
{
    const struct http_header headers[] = {
        {"authorization", "Bearer dpt_1"},
        {"sec-websocket-protocol", "a, dpt_1,b"},
        {PORT_TOKEN_HEADER, "2"},
        {E2B_PORT_TOKEN_HEADER, "2"},
        {"cookie", "mine"},
    };
    const struct http_request http = {
        .host = "api", .peer = "192.0.2.1", .headers = headers, .header_count = COUNT_OF(headers)};
    struct header_list out = {0};
    rewrite_request(&http, &(struct proxy_options){.secret = "dpt_1"}, &out);
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < out.count; i++) {
        buffer_printf(&text, "%s=%s;", out.items[i].name, out.items[i].value);
    }
    header_list_free(&out);
    assert_string_equal(buffer_text(&text),
                        "sec-websocket-protocol=a, b;cookie=mine;x-forwarded-for=192.0.2.1;"
                        "x-forwarded-host=api;x-forwarded-proto=http;");
}

static void a_response_is_confined_only_on_the_apis_origin(void **state)
{
    struct http_header headers[] = {
        {"set-cookie", "a=1"}, {"clear-site-data", "\"*\""},     {"connection", "x-hop"},
        {"x-hop", "1"},        {"x-accel-redirect", "/private"}, {"cache-control", "public"}};
    const struct http_head response = {.status = 200, .headers = {headers, COUNT_OF(headers)}};
    for (int shared = 0; shared <= 1; shared++) {
        struct header_list out = {0};
        rewrite_response(&(struct http_request){0},
                         &(struct proxy_options){.shares_api_origin = shared}, &response, &out);
        assert_int_equal(out.count, 3);
        assert_string_equal(header_list_get(&out, "cache-control"), shared ? "no-store" : "public");
        assert_string_equal(out.items[0].name, shared ? "content-security-policy" : "set-cookie");
        assert_string_equal(out.items[1].name,
                            shared ? "x-content-type-options" : "clear-site-data");
        header_list_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(access_follows_the_exposure_and_then_the_ingress),
        cmocka_unit_test(labels_map_to_ids_and_back),
        cmocka_unit_test(a_url_lies_under_the_domain),
        cmocka_unit_test(no_token_reaches_the_guest),
        cmocka_unit_test(a_response_is_confined_only_on_the_apis_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
