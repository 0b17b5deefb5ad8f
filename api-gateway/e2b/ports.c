/* Requests for a guest's own servers. */
#include <string.h>

#include "admission.h"
#include "common/core/text.h"
#include "e2b.h"
#include "errors.h"
#include "options.h"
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

static void forward(struct request *request)
{
    struct e2b_target target = e2b_target_of(request->http);
    const char *mask = e2b_options_of(request, request->sandbox).mask_request_host;
    const struct proxy_options options = {
        .port = target.port,
        .host = mask == NULL ? NULL : request_keep(request, expand_host_mask(mask, target.port)),
        .shares_api_origin = target.routing != ROUTED_BY_HOST,
        .has_access =
            envd_token_opens(request->sandbox, request_header(request, ENVD_TOKEN_HEADER)),
        .secret = request_keep(request, text_copy(envd_token(request->sandbox).hex)),
    };
    proxy_forward(request, &options);
}

static void reach_guest(struct request *request)
{
    with_awake_guest(request, forward);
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
