#include <stdlib.h>

#include "boots/cache.h"
#include "builds/builds.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "network/host.h"
#include "node/heap.h"
#include "node/heartbeat.h"
#include "node/identity.h"
#include "node/membership.h"
#include "node/monitoring.h"
#include "node/orders.h"
#include "node/relay.h"
#include "node/survey.h"
#include "runner/runner.h"
#include "sandboxes/adoption.h"
#include "sandboxes/sandbox.h"
#include "snapshots/local.h"
#include "store/folders.h"

static bool require(const char *value, const char *flag, struct error *err)
{
    return !text_is_empty(value) || error_invalid(err, flag, "--%s is required", flag);
}

static bool tear_down(struct error *err)
{
    if (!folders_open_state(err) || !adoption_tear_down(err)) {
        return false;
    }
    daemon_exit(EXIT_SUCCESS);
}

static bool start(struct error *err)
{
    if (settings.teardown) {
        return tear_down(err);
    }
    if (!require(settings.join, "join", err) ||
        !require(settings.order_listen, "order-listen", err) ||
        !require(settings.stream_listen, "stream-listen", err)) {
        return false;
    }
    /* Checking a boot holds a thread for a while, and a start must not queue behind it. */
    setenv("UV_THREADPOOL_SIZE", "8", 0);
    heap_keep_trim();
    pools_setup(heartbeat_hurry);
    sandboxes_setup(heartbeat_hurry);
    return monitoring_start(err) && identity_load(err) && folders_open(err) && vmm_setup(err) &&
           network_setup(err) && membership_load(err) && local_load(err) && adoption_run(err) &&
           runner_setup(err) && builds_setup(err) && cache_trim(settings.boot_cache_size, err) &&
           survey_start(err) && orders_listen(settings.order_listen, err) &&
           relay_listen(settings.stream_listen, err) && heartbeat_start(err);
}

int main(int argc, char **argv)
{
    static const struct daemon worker = {
        .program = PROGRAM_WORKER,
        .name = "warren-worker",
        .summary = "Runs the sandboxes of one host.",
        .start = start,
    };
    daemon_run(&worker, argv);
}
