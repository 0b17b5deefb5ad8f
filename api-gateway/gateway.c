#include "gateway.h"

#include "cluster/cluster.h"
#include "common/blob/store.h"
#include "common/core/log.h"
#include "common/host/settings.h"
#include "console/console.h"
#include "e2b/e2b.h"
#include "native/native.h"
#include "sessions/sessions.h"
#include "web/claims.h"
#include "web/monitoring.h"

/* The first one also answers for paths that nobody serves. */
const struct surface *const gateway_surfaces[] = {
    &native_surface,
    &data_plane_surface,
    &e2b_control_surface,
    &e2b_envd_surface,
    &e2b_port_surface,
    &console_surface,
    NULL,
};

static void on_request(void *context, struct http_exchange *exchange)
{
    router_dispatch(gateway_surfaces, exchange);
}

bool gateway_start(struct error *err)
{
    const struct http_server_options options = {
        .listen = settings.listen,
        .tls_certificate = settings.tls_certificate,
        .tls_key = settings.tls_key,
        .on_request = on_request,
        .describe_refusal = native_describe_refusal,
    };
    if (!blob_store_open(err) || !cluster_connect(err) || !monitoring_start(err)) {
        return false;
    }
    const struct http_server *server = http_server_open(&options, err);
    if (server == NULL) {
        return false;
    }
    claims_set_server(server);
    log_info("serving on %s", settings.listen);
    return true;
}
