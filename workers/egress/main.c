#include "common/core/log.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "common/metrics/monitor.h"
#include "confine.h"
#include "control.h"
#include "dial.h"
#include "http/inspect.h"
#include "sandbox.h"

static bool start(struct error *err)
{
    static const struct monitor monitor = {
        .program = "warren-egress",
        .collect = sandboxes_collect_metrics,
    };
    if (text_is_empty(settings.egress_socket)) {
        return error_invalid(err, "egress-socket", "--egress-socket is required");
    }
    if (!monitor_start(&monitor, err) || !routes_start(err) || !dials_start(err) ||
        !resolver_start(err) || !inspect_start(err) ||
        !control_listen(settings.egress_socket, err) ||
        !confine_privileges(settings.egress_user, err) || !confine_system_calls(err)) {
        return false;
    }
    log_info("listening on %s", settings.egress_socket);
    return true;
}

int main(int argc, char **argv)
{
    static const struct daemon egress = {
        .program = PROGRAM_EGRESS,
        .name = "warren-egress",
        .summary = "The only way out for the sandboxes of one worker.",
        .start = start,
    };
    if (!confine_forbid_io_uring()) {
        fputs("warren-egress: this kernel cannot filter system calls with seccomp\n", stderr);
        return 1;
    }
    daemon_run(&egress, argv);
}
