#include "router.h"

#include <string.h>
#include <strings.h>

#include "audit.h"
#include "body.h"
#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "key_watch.h"
#include "rate_limit.h"
#include "schemas/redis_keys.h"

/* What a search of the tables has turned up. */
struct finding {
    const struct route *route;
    const struct surface *surface; /* of the route, or else of the nearest miss */
    bool unknown_verb;
    struct buffer allowed_methods;
};

const char *bearer_token(const struct http_request *http)
{
    static const char scheme[] = "Bearer ";
    const char *value = http_header(http, "authorization");
    if (value == NULL || strncasecmp(value, scheme, strlen(scheme)) != 0) {
        return NULL;
    }
    value += strlen(scheme);
    return value + strspn(value, " ");
}

static bool serves_method(const struct route *route, const char *method)
{
    return text_equal(route->method, method) || text_equal(route->method, "*") ||
           (text_equal(route->method, "GET") && text_equal(method, "HEAD"));
}

static void note_allowed_method(struct buffer *allowed, const char *method)
{
    if (strstr(buffer_text(allowed), method) == NULL) {
        buffer_printf(allowed, "%s%s%s", allowed->size > 0 ? ", " : "", method,
                      text_equal(method, "GET") ? ", HEAD" : "");
    }
}

static bool search_surface(const struct surface *surface, struct request *request,
                           struct finding *finding)
{
    for (const struct route *const *table = surface->tables; *table != NULL; table++) {
        for (const struct route *route = *table; route->method != NULL; route++) {
            enum pattern_fit fit =
                pattern_match(route->pattern, request->http->path, &request->parameters);
            if (fit == PATTERN_DIFFERS) {
                continue;
            }
            finding->surface = surface;
            if (serves_method(route, request->http->method)) {
                if (fit == PATTERN_MATCHES) {
                    finding->route = route;
                    return true;
                }
                finding->unknown_verb = true;
            } else if (fit == PATTERN_MATCHES) {
                note_allowed_method(&finding->allowed_methods, route->method);
            }
        }
    }
    return false;
}

static void search(const struct surface *const *surfaces, struct request *request,
                   struct finding *finding)
{
    for (const struct surface *const *each = surfaces; *each != NULL; each++) {
        if ((*each)->claims != NULL && (*each)->claims(request->http)) {
            finding->surface = *each;
            search_surface(*each, request, finding);
            return;
        }
    }
    finding->surface = surfaces[0];
    for (const struct surface *const *each = surfaces; *each != NULL; each++) {
        if ((*each)->claims == NULL && search_surface(*each, request, finding)) {
            return;
        }
    }
}

static void refuse_unrouted(struct request *request, struct finding *finding)
{
    const struct http_request *http = request->http;
    if (finding->unknown_verb) {
        request_refuse(request, ERR_INVALID, "there is no action '%s'",
                       strrchr(http->path, ':') + 1);
    } else if (finding->allowed_methods.size > 0) {
        const char *allowed = buffer_text(&finding->allowed_methods);
        http_add_header(request->exchange, "allow", allowed);
        request_refuse(request, ERR_BAD_METHOD, "this path takes %s, not %s", allowed,
                       http->method);
    } else {
        request_refuse(request, ERR_NOT_FOUND, "there is no route %s %s", http->method, http->path);
    }
}

static bool role_suffices(uint64_t role, enum access access)
{
    return role == ROLE_OPERATOR || (role == ROLE_ADMIN && access != ACCESS_OPERATOR) ||
           (role == ROLE_MEMBER && access == ACCESS_MEMBER);
}

static void admit(struct request *request)
{
    struct error err;
    if (!pattern_decode(&request->parameters, &err)) {
        request_fail(request, &err);
        return;
    }
    /* A proxy's route passes the query on as it came, however odd it is. */
    bool is_proxy = text_equal(request->route->method, "*");
    if (!url_query_parse(request->http->query, &request->query, &err) && !is_proxy) {
        request_fail(request, &err);
        return;
    }
    body_read(request, request->route->handle);
}

static void authorize(struct request *request)
{
    if (role_suffices(request->key->role, request->route->access)) {
        admit(request);
    } else {
        request_refuse(request, ERR_FORBIDDEN, "a key with the role '%s' may not do this",
                       key_role_name(request->key->role));
    }
}

static void on_key(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct api_key *key = reply;
    if (err != NULL && err->code == ERR_NOT_FOUND) {
        request_refuse(request, ERR_UNAUTHORIZED, "the API key is not valid");
    } else if (err != NULL) {
        request_fail(request, err);
    } else {
        request->key = request_keep(request, MESSAGE_COPY(api_key, key));
        request->tenant = request->key->tenant;
        audit_watch(request);
        with_rate_limit(request, authorize);
    }
}

static void authenticate(struct request *request)
{
    const char *key = request->surface->find_key(request->http);
    if (text_is_empty(key)) {
        request_refuse(request, ERR_UNAUTHORIZED,
                       "this request needs an API key, as `Authorization: Bearer KEY`");
        return;
    }
    /* Ignored, these would put all of a front end's customers into its own tenant. */
    if (request_header(request, "x-space-federated-org-id") != NULL ||
        request_header(request, "x-space-federated-user-id") != NULL) {
        request_refuse(request, ERR_UNSUPPORTED,
                       "X-Space-Federated-* is not supported: give each tenant a key of its own");
        return;
    }
    struct digest hash = digest_sha256(bytes_of_text(key));
    key_watch(request, &hash);
    redis_get(cluster.redis, api_key_type(), on_key, request, KEY_API_KEY, hash.hex);
}

void router_dispatch(const struct surface *const *surfaces, struct http_exchange *exchange)
{
    struct request *request = request_new(exchange);
    struct finding finding = {0};
    search(surfaces, request, &finding);
    request->surface = finding.surface;
    request->route = finding.route;
    if (request->surface->prepare != NULL) {
        request->surface->prepare(request);
    }
    if (request->route == NULL) {
        refuse_unrouted(request, &finding);
    } else if (request->route->access == ACCESS_OPEN) {
        admit(request);
    } else {
        authenticate(request);
    }
    buffer_free(&finding.allowed_methods);
}
