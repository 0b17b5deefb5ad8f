/* The parts of a request that the gateways take apart. The first byte picks one, and lines follow.
 */
#include <http_parser.h>

#include "common/http/range.h"
#include "common/http/url.h"
#include "common/policy/paths.h"
#include "e2b/filters.h"
#include "e2b/target.h"
#include "fuzz.h"
#include "web/pattern.h"

static void read_query(const char *encoded, const char *unused)
{
    struct url_query query = {0};
    struct error err;
    url_query_parse(encoded, &query, &err);
    for (size_t i = 0; i < query.count; i++) {
        assert(url_query_get(&query, query.parameters[i].name) != NULL);
    }
    url_query_free(&query);

    AUTO_FREE char *twice = url_encode(encoded);
    assert(strpbrk(twice, "/?#&=+ ") == NULL);
    AUTO_FREE char *once = url_decode(bytes_of_text(twice), true);
    assert(text_equal(once, encoded));
}

static void match_routes(const char *path, const char *unused)
{
    static const char *const patterns[] = {
        "/v1/jobs:batch",
        "/v1/sandboxes/{id}:fork",
        "/v1/sandboxes/{id}/ports/{port}/{rest...}",
    };
    for (size_t i = 0; path[0] == '/' && i < COUNT_OF(patterns); i++) {
        struct path_parameters parameters = {0};
        struct error err;
        if (pattern_match(patterns[i], path, &parameters) == PATTERN_MATCHES &&
            pattern_decode(&parameters, &err)) {
            assert(i == 0 ? text_equal(path, patterns[i])
                          : !text_is_empty(pattern_value(&parameters, "id")));
        }
        pattern_free(&parameters);
    }
}

static void select_range(const char *header, const char *size_text)
{
    uint64_t size = 0;
    text_to_number(size_text, UINT64_MAX, &size);
    struct http_range range = http_range_select(header, size);
    assert(range.offset <= size && range.length <= size - range.offset);
    assert(range.status != HTTP_STATUS_PARTIAL_CONTENT || range.length > 0);
}

/* What an allow rule lets through, a deny rule with the same prefix stops. */
static void compare_paths(const char *prefix, const char *target)
{
    struct error err;
    if (target[0] != '/' || !path_check_prefix(prefix, &err)) {
        return;
    }
    AUTO_PATH path = {.target = target};
    bool is_sure = path_is_surely_under(prefix, &path);
    assert(path_might_be_under(prefix, &path) || !is_sure);
    assert(!is_sure || strstr(target, "/../") == NULL || strchr(target, '?') != NULL);
}

static void read_filters(const char *metadata, const char *states)
{
    struct error err;
    json_auto_t *wanted = json_object();
    e2b_parse_metadata(metadata, wanted, &err);
    uint64_t bits = 0;
    e2b_parse_states(states, &bits, &err);
}

static void route_by_host(const char *host, const char *port)
{
    const struct http_header headers[] = {{"e2b-sandbox-id", host}, {"e2b-sandbox-port", port}};
    struct http_request request = {.host = host, .headers = headers};
    for (; request.header_count <= COUNT_OF(headers); request.header_count++) {
        struct e2b_target target = e2b_target_of(&request);
        bool is_routed = target.routing == ROUTED_BY_HOST || target.routing == ROUTED_BY_HEADERS;
        assert(is_routed == (target.port != 0) && strlen(target.label) <= ID_MAX);
    }
}

void fuzz_one(struct bytes input)
{
    static void (*const readers[])(const char *first, const char *second) = {
        read_query, match_routes, select_range, compare_paths, read_filters, route_by_host,
    };
    size_t choice = take_byte(&input) % COUNT_OF(readers);
    AUTO_FREE char *first = take_line(&input);
    AUTO_FREE char *second = take_line(&input);
    readers[choice](first, second);
}
