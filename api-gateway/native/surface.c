#include "errors.h"
#include "native.h"

static const struct route *const tables[] = {
    native_health_routes,
    NULL,
};

const struct surface native_surface = {
    .tables = tables,
    .find_key = bearer_token,
    .send_error = native_send_flat_error,
};
