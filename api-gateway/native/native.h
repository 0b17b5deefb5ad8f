/* The native API: SPACE's, and more in its style. schemas/openapi.yaml describes it. */
#pragma once

#include "web/router.h"

/* Routes under an API key, and the few that need none. Errors are flat. */
extern const struct surface native_surface;

/* For what the HTTP server refuses by itself. */
void native_describe_refusal(const struct error *err, struct buffer *json);

/* Each file's table. surface.c lists them. */
extern const struct route native_health_routes[];
