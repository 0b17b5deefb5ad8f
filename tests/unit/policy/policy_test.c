/* These judge in memory, and open no socket. */
#include "common/policy/policy.h"

#include "common/core/memory.h"
#include "unit.h"

/* A rule here gives its first fields in order, and leaves the rest zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define LIST(type, ...)                                                     \
    {                                                                       \
        (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type) \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define RULES(...) LIST(struct egress_rule, __VA_ARGS__)
#define PORTS(...) LIST(struct port_range, __VA_ARGS__)
#define WORDS(...) LIST(const char *, __VA_ARGS__)
#define CREDENTIALS(...) LIST(struct credential_rule, __VA_ARGS__)
#define HEADER(name, ...) \
    LIST(struct credential_header, {name, LIST(struct header_part, __VA_ARGS__)})
#define BIND(...) bind_policy(&(struct egress_binding){__VA_ARGS__})
#define ALLOWS(...) policy_judge(policy, &(struct question){__VA_ARGS__}, &verdict)
#define INSPECTS(...) policy_inspects(policy, &(struct question){__VA_ARGS__})
#define REQUEST(verb, path) .traffic = TRAFFIC_REQUEST, .method = (verb), .target = (path)

static struct policy *policy;
static struct verdict verdict;
static struct error err;

static void bind_policy(const struct egress_binding *binding)
{
    policy_free(policy);
    policy = policy_new(binding, &err);
    assert_non_null(policy);
}

static const struct network *at(const char *text)
{
    static struct network network;
    assert_true(network_parse(text, &network));
    return &network;
}

static enum lookup lookup(const char *name)
{
    return policy_judge_lookup(policy, name, &verdict);
}

static void an_empty_policy_allows_nothing(void **state)
{
    BIND(0);
    assert_false(ALLOWS(.address = at("203.0.113.1"), .port = 443));
    assert_string_equal(verdict.rule, "default");
    assert_contains(verdict.reason, "203.0.113.1, port 443");
    assert_int_equal(lookup("example.com"), LOOKUP_REFUSED);
}

static void names_match_whole_labels(void **state)
{
    BIND(.policy.rules = RULES({true, "Exact.test"}, {true, "*.wild.test"}));
    static const char *const inside[] = {"exact.test", "EXACT.TEST", "a.wild.test",
                                         "a.b.wild.test"};
    static const char *const outside[] = {
        "a.exact.test", "xexact.test", "exact.test.evil.test", "wild.test",   "awild.test",
        ".wild.test",   "*.wild.test", "a b.wild.test",        "exact.test.", "",
    };
    for (size_t i = 0; i < COUNT_OF(inside); i++) {
        assert_int_equal(lookup(inside[i]), LOOKUP_STAND_IN);
    }
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        assert_int_equal(lookup(outside[i]), LOOKUP_REFUSED);
    }
}

static void the_first_match_decides(void **state)
{
    BIND(.policy.rules = RULES({false, "203.0.113.7", .label = "deny[0]"},
                               {true, "203.0.113.0/24", PORTS({80, 80}, {8000, 8010})},
                               {true, "ok.test"}, {true, "2001:db8::/32"}));
    assert_true(ALLOWS(.address = at("203.0.113.8"), .port = 8010));
    assert_string_equal(verdict.rule, "rules[1]");
    assert_false(ALLOWS(.address = at("203.0.113.8"), .port = 8011));
    assert_false(ALLOWS(.address = at("203.0.114.8"), .port = 80));
    assert_true(ALLOWS(.address = at("2001:db8::1"), .port = 1));
    assert_true(ALLOWS(.name = "ok.test", .port = 80));
    assert_false(ALLOWS(.name = "ok.test", .address = at("203.0.113.7"), .port = 80));
    assert_string_equal(verdict.rule, "deny[0]");
}

static void all_of_ipv4_is_every_host(void **state)
{
    BIND(.policy = {RULES({false, "0.0.0.0/0"}), .allow_by_default = true});
    assert_false(ALLOWS(.name = "a.test", .address = at("2001:db8::1"), .port = 80));
    assert_int_equal(lookup("a.test"), LOOKUP_REFUSED);
    BIND(.policy = {RULES({false, "::/0"}), .allow_by_default = true});
    assert_true(ALLOWS(.address = at("203.0.113.1"), .port = 80));
}

static void a_claimed_name_only_takes_away(void **state)
{
    BIND(.policy.rules = RULES({true, "ok.test"}, {false, "bad.test"}, {true, "203.0.113.1"}));
    assert_false(ALLOWS("ok.test", true, at("203.0.113.2"), 443));
    assert_false(ALLOWS("bad.test", true, at("203.0.113.1"), 443));
    assert_true(ALLOWS("other.test", true, at("203.0.113.1"), 443));
}

static void address_rules_open_lookups_only_when_asked(void **state)
{
    BIND(.policy.rules = RULES({true, "203.0.113.0/24"}));
    assert_int_equal(lookup("a.test"), LOOKUP_REFUSED);
    BIND(.policy = {RULES({false, "bad.test"}, {true, "203.0.113.0/24"}),
                    .resolve_any_name = true});
    assert_int_equal(lookup("a.test"), LOOKUP_REAL);
    assert_int_equal(lookup("bad.test"), LOOKUP_REFUSED);
    BIND(.policy = {RULES({false, "a.test", PORTS({22, 22})}), .allow_by_default = true});
    assert_int_equal(lookup("a.test"), LOOKUP_STAND_IN);
    assert_int_equal(lookup("b.test"), LOOKUP_REAL);
}

static void unseen_requests_count_against_the_guest(void **state)
{
    BIND(.policy.rules = RULES({true, "a.test", .methods = WORDS("GET"), .path = "/v1"},
                               {false, "b.test", .methods = WORDS("POST")}, {true, "b.test"}));
    assert_true(ALLOWS("a.test", .port = 443));
    assert_true(ALLOWS("a.test", .port = 443, REQUEST("GET", "/v1/x")));
    assert_false(ALLOWS("a.test", .port = 443, REQUEST("get", "/v1/x")));
    assert_false(ALLOWS("a.test", .port = 443, REQUEST("GET", "/v2?key=1")));
    assert_contains(verdict.reason, "GET /v2 on a.test");
    assert_false(ALLOWS("a.test", .port = 443, .traffic = TRAFFIC_OPAQUE));
    assert_true(ALLOWS("b.test", .port = 443));
    assert_true(ALLOWS("b.test", .port = 443, REQUEST("GET", "/")));
    assert_false(ALLOWS("b.test", .port = 443, REQUEST("post", "/")));
    assert_false(ALLOWS("b.test", .port = 443, .traffic = TRAFFIC_OPAQUE));
}

static void a_ceiling_must_allow_too(void **state)
{
    struct egress_policy ceiling = {RULES({true, "*.ok.test"}), .label = "tenant",
                                    .limits = {.connections = 5, .idle_ms = 900}};
    BIND(.policy = {.allow_by_default = true, .inspection = INSPECT_NONE, .limits.connections = 50},
         .ceilings = {&ceiling, 1});
    assert_int_equal(lookup("a.ok.test"), LOOKUP_STAND_IN);
    assert_int_equal(lookup("other.test"), LOOKUP_REFUSED);
    assert_string_equal(verdict.rule, "tenant: default");
    assert_true(INSPECTS("a.ok.test", .port = 443));
    struct egress_limits limits = policy_limits(policy, (struct egress_limits){.idle_ms = 100});
    assert_int_equal(limits.connections, 5);
    assert_int_equal(limits.idle_ms, 100);
    BIND(.ceilings = {&ceiling, 1});
    assert_int_equal(lookup("a.ok.test"), LOOKUP_REFUSED);
}

static void inspects_what_names_and_credentials_need(void **state)
{
    struct egress_policy source = {
        .rules = RULES({true, "*.ok.test"}),
        .allow_by_default = true,
        .exemptions = RULES({.host = "pinned.ok.test", .ports = PORTS({443, 443})}),
        .credentials = CREDENTIALS({{.host = "api.test"}}),
    };
    BIND(.policy = source);
    assert_true(INSPECTS("a.ok.test", .port = 443));
    assert_false(INSPECTS("pinned.ok.test", .port = 443));
    assert_true(INSPECTS("pinned.ok.test", .port = 8443));
    assert_true(INSPECTS("api.test", true, at("203.0.113.1"), 443));
    assert_false(INSPECTS("other.test", true, at("203.0.113.1"), 443));
    source.inspection = INSPECT_ALL;
    BIND(.policy = source);
    assert_true(INSPECTS("other.test", true, at("203.0.113.1"), 443));
    assert_true(INSPECTS("pinned.ok.test", true, at("203.0.113.1"), 443));
}

/* The headers as text, or the failure's message. */
static const char *injected(const char *name, const char *method, const char *target)
{
    static struct buffer text;
    buffer_consume(&text, text.size);
    struct injection injection = {0};
    struct question question = {name, .port = 443, REQUEST(method, target)};
    if (!policy_inject(policy, &question, &injection, &err)) {
        return err.message;
    }
    for (size_t i = 0; i < injection.count; i++) {
        buffer_printf(&text, "%s=%s;", injection.headers[i].name, injection.headers[i].value);
    }
    injection_free(&injection);
    return buffer_text(&text);
}

static void sets_credentials_only_where_they_belong(void **state)
{
    struct egress_policy source = {
        .credentials =
            CREDENTIALS({{.host = "a.test", .path = "/v1"}, HEADER("a", {"Bearer ", "key"})},
                        {{.host = "a.test"}, HEADER("A", {"plain"})},
                        {{.host = "a.test"}, HEADER("b", {"1"}, {"2"}), .last = true},
                        {{.host = "*.test"}, HEADER("c", {"", "key"})})};
    BIND(.policy = source, .secrets = LIST(struct egress_secret, {"key", "s3", WORDS("a.test")}));
    assert_string_equal(injected("a.test", "POST", "/v1/x"), "a=Bearer s3;b=12;");
    assert_string_equal(injected("a.test", "GET", "/v1/../x"), "A=plain;b=12;");
    assert_string_equal(injected("a.test", "trace", "/v1"), "");
    assert_string_equal(injected("a.example", "GET", "/v1"), "");
    assert_contains(injected("b.test", "GET", "/"), "may not be sent to b.test");
    BIND(.policy = source);
    assert_contains(injected("a.test", "GET", "/v1"), "does not exist");
    assert_int_equal(err.code, ERR_FORBIDDEN);
    BIND(.policy = source, .secrets_withheld = true);
    assert_contains(injected("a.test", "GET", "/v1"), "yet");
    assert_int_equal(err.code, ERR_UNAVAILABLE);
}

static size_t count_injected(const char *method, const char *override)
{
    struct injection injection = {0};
    struct question question = {"a.test", .port = 443, REQUEST(method, "/"), .override = override};
    assert_true(policy_inject(policy, &question, &injection, &err));
    size_t count = injection.count;
    injection_free(&injection);
    return count;
}

static void a_credential_must_cover_the_method_that_a_header_names(void **state)
{
    BIND(.policy.credentials = CREDENTIALS(
             {{.host = "a.test", .methods = WORDS("GET", "POST")}, HEADER("a", {"plain"})}));
    assert_int_equal(count_injected("POST", "GET"), 1);
    assert_int_equal(count_injected("POST", "DELETE"), 0);
    assert_int_equal(count_injected("DELETE", "GET"), 0);
}

static void names_what_is_wrong_with_a_policy(void **state)
{
    static struct egress_rule too_many[EGRESS_RULES_MAX + 1];
    const struct {
        struct egress_policy policy;
        const char *message;
    } cases[] = {
        {{RULES({.host = "*"})}, "`*`"},
        {{RULES({.host = "a.*.test"})}, "`a.*.test`"},
        {{RULES({.host = "https://a.test"})}, "`https://a.test`"},
        {{RULES({.host = "127.1"})}, "`127.1`"},
        {{RULES({.host = "0x7f000001"})}, "`0x7f000001`"},
        {{RULES({.host = "192.0.2.0/33"})}, "`192.0.2.0/33`"},
        {{RULES({.ports = PORTS({2, 1})})}, "ports"},
        {{RULES({.ports = PORTS({1, 65536})})}, "ports"},
        {{RULES({.methods = WORDS("get")})}, "`get`"},
        {{RULES({.path = "/a"}), .inspection = INSPECT_NONE}, "interception off"},
        {{RULES({.host = "a.test", .path = "/a"}), .exemptions = RULES({.host = "*.test"})},
         "exempt"},
        {{.rules = {too_many, COUNT_OF(too_many)}}, "rules"},
        {{.credentials = CREDENTIALS({{.host = "192.0.2.1"}})}, "a name or a wildcard"},
        {{.credentials = CREDENTIALS({{.host = "a.test"}, HEADER("Host", {"b"})})}, "`Host`"},
        {{.credentials = CREDENTIALS({{.host = "a.test"}, HEADER("X-HTTP-Method", {"PUT"})})},
         "`X-HTTP-Method`"},
        {{.credentials = CREDENTIALS({{.host = "a.test"}, HEADER("a", {"b\r\nc: d"})})}, "control"},
        {{.proxy = {"proxy.test"}}, "port"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(policy_check(&cases[i].policy, &err));
        assert_int_equal(err.code, ERR_INVALID);
        assert_contains(err.message, cases[i].message);
    }
    assert_false(policy_check_secret(&(struct egress_secret){"a", "b\n"}, &err));
    assert_false(policy_check_secret(&(struct egress_secret){"a", "b", WORDS("192.0.2.1")}, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_policy_allows_nothing),
        cmocka_unit_test(names_match_whole_labels),
        cmocka_unit_test(the_first_match_decides),
        cmocka_unit_test(all_of_ipv4_is_every_host),
        cmocka_unit_test(a_claimed_name_only_takes_away),
        cmocka_unit_test(address_rules_open_lookups_only_when_asked),
        cmocka_unit_test(unseen_requests_count_against_the_guest),
        cmocka_unit_test(a_ceiling_must_allow_too),
        cmocka_unit_test(inspects_what_names_and_credentials_need),
        cmocka_unit_test(sets_credentials_only_where_they_belong),
        cmocka_unit_test(a_credential_must_cover_the_method_that_a_header_names),
        cmocka_unit_test(names_what_is_wrong_with_a_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
