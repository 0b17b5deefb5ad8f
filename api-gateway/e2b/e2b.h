/* E2B's API, as three surfaces on the gateway's one port:
 *
 *   control   sandboxes' lifecycles, under an API key. It is found by path.
 *   envd      processes and files, under a sandbox's access token. E2B runs this daemon in each
 *             guest, on one port; here its protocol is translated into calls to our agent.
 *   ports     every other port of a guest.
 *
 * The last two claim a request by its host name or its headers (target.h), whatever its path. */
#pragma once

#include "web/router.h"

/* Clients enable features by envd's version, and this one enables them all. */
#define ENVD_VERSION "0.6.13"

#define E2B_SANDBOX_PATH "/sandboxes/{label}"

extern const struct surface e2b_control_surface;
extern const struct surface e2b_envd_surface;
extern const struct surface e2b_port_surface;

extern const struct route e2b_lifecycle_routes[];
extern const struct route e2b_listing_routes[];
extern const struct route e2b_snapshot_routes[];
extern const struct route e2b_fork_routes[];
extern const struct route e2b_template_routes[];
extern const struct route e2b_build_routes[];
extern const struct route e2b_build_file_routes[];
extern const struct route e2b_secret_routes[];
extern const struct route e2b_metric_routes[];
extern const struct route e2b_log_routes[];
extern const struct route e2b_refused_routes[];

extern const struct route envd_rpc_routes[];
extern const struct route envd_file_routes[];
