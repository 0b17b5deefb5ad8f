/* Requests for a guest's own servers. */
#include <string.h>

#include "admission.h"
#include "cluster/ingress.h"
#include "common/core/text.h"
#include "e2b.h"
#include "errors.h"
#include "ports/access.h"
#include "ports/proxy.h"
#include "target.h"
#include "tokens.h"

static char *expand_host_mask(const char *mask, uint16_t port)
{
    static const char placeholder[] = "${PORT}";
    AUTO_BUFFER host = {0};
    for (const char *found = NULL; (found = strstr(mask, placeholder)) != NULL;) {
        buffer_printf(&host, "%.*s%u", (int)(found - mask), mask, port);
        mask = found + strlen(placeholder);
    }
    return text_format("%s%s", buffer_text(&host), mask);
}

static bool has_access(const struct request *request)
{
    return envd_token_opens(request->sandbox, request_header(request, ENVD_TOKEN_HEADER));
}

static void forward(struct request *request)
{
    struct e2b_target target = e2b_target_of(request->http);
    struct ingress ingress = ingress_of(request->sandbox);
    const struct proxy_options options = {
        .port = target.port,
        .host = request_keep(request, expand_host_mask(ingress.host_mask, target.port)),
        .shares_api_origin = target.routing != ROUTED_BY_HOST,
        .has_access = has_access(request),
        .secret = request_keep(request, text_copy(envd_token(request->sandbox).hex)),
    };
    proxy_forward(request, &options);
}

static void reach_guest(struct request *request)
{
    bool runs_cell = e2b_target_of(request->http).port == INTERPRETER_PORT &&
                     text_equal(request->http->path, "/execute") && has_access(request);
    request->use = runs_cell ? USE_COMMAND : USE_ACCESS;
    with_e2b_guest(request, forward);
}

static void check_access(struct request *request)
{
    with_port_access(request, e2b_target_of(request->http).port, reach_guest);
}

static void handle_any(struct request *request)
{
    with_target_sandbox(request, check_access);
}

static bool claims(const struct http_request *http)
{
    struct e2b_target target = e2b_target_of(http);
    return target.routing != ROUTED_NOWHERE && target.port != ENVD_PORT;
}

static const struct route routes[] = {
    {"*", "/{path...}", handle_any, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};

static const struct route *const tables[] = {routes, NULL};

const struct surface e2b_port_surface = {
    .claims = claims,
    .tables = tables,
    .send_error = e2b_send_proxy_error,
};
