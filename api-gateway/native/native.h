/* The native API: SPACE's, and more in its style. schemas/openapi.yaml describes it. */
#pragma once

#include "web/router.h"

#define SANDBOX_PATH "/v1/sandboxes/{sandbox_id}"

/* Routes under an API key, and the few that need none. Errors are flat. */
extern const struct surface native_surface;

/* schemas/openapi.yaml, as JSON. */
extern const char openapi_json[];

/* The part of it that is SPACE's core. */
const char *native_core_document(void);

/* For what the HTTP server refuses by itself. */
void native_describe_refusal(const struct error *err, struct buffer *json);

/* Each file's table. surface.c lists them. */
extern const struct route native_health_routes[];
extern const struct route native_lifecycle_routes[];
extern const struct route native_sandbox_routes[];
extern const struct route native_snapshot_routes[];
extern const struct route native_operation_routes[];
extern const struct route native_node_routes[];
extern const struct route native_process_routes[];
extern const struct route native_process_event_routes[];
extern const struct route native_stats_routes[];
extern const struct route native_status_routes[];
extern const struct route native_exec_routes[];
extern const struct route native_file_routes[];
extern const struct route native_file_write_routes[];
extern const struct route native_file_change_routes[];
extern const struct route native_file_stream_routes[];
extern const struct route native_port_routes[];
extern const struct route native_policy_routes[];
extern const struct route native_secret_routes[];
extern const struct route native_egress_log_routes[];
