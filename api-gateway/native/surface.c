#include "errors.h"
#include "interpreter/interpreter.h"
#include "jobs/jobs.h"
#include "mcp/mcp.h"
#include "native.h"
#include "sessions/sessions.h"
#include "templates/templates.h"
#include "tenants/routes.h"

/* clang-format off */
static const struct route *const tables[] = {
    native_lifecycle_routes,
    native_sandbox_routes,
    native_snapshot_routes,
    native_operation_routes,
    native_exec_routes,
    native_process_routes,
    native_process_event_routes,
    native_stats_routes,
    native_node_routes,
    native_status_routes,
    usage_routes,
    template_routes,
    pool_routes,
    upload_routes,
    build_routes,
    build_log_routes,
    tenant_routes,
    key_routes,
    log_routes,
    command_routes,
    session_routes,
    native_health_routes,
    native_file_routes,
    native_file_write_routes,
    native_file_change_routes,
    native_file_stream_routes,
    native_port_routes,
    native_policy_routes,
    native_secret_routes,
    native_egress_log_routes,
    port_session_routes,
    watch_session_routes,
    job_submit_routes,
    job_read_routes,
    job_list_routes,
    job_event_routes,
    job_artifact_routes,
    interpreter_cell_routes,
    interpreter_context_routes,
    mcp_routes,
    NULL,
};
/* clang-format on */

const struct surface native_surface = {
    .tables = tables,
    .find_key = bearer_token,
    .send_error = native_send_flat_error,
};
