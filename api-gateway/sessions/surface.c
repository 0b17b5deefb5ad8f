#include "native/errors.h"
#include "sessions.h"

static const struct route *const tables[] = {
    attach_routes,
    port_proxy_routes,
    NULL,
};

const struct surface data_plane_surface = {
    .tables = tables,
    .send_error = native_send_nested_error,
};
