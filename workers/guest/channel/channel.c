#include "channel.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/stream/mux.h"
#include "methods.h"
#include "sandbox/running_time.h"
#include "schemas/channel.h"
#include "serial.h"
#include "vsock.h"

enum {
    /* Leaves room for the worker's own requests when clients have used up theirs. */
    STREAMS_MAX = STREAMS_PER_SANDBOX_MAX + 64,
};

static struct mux *mux;
static task_fn report_loss;

static void on_broken(void *context, const struct error *err)
{
    if (err->code == ERR_PROTOCOL) {
        log_warn("restarting the channel: %s", err->message);
    }
    mux_close(TAKE(mux), NULL);
    if (report_loss != NULL) {
        report_loss(NULL);
    }
}

void channel_take(int link, task_fn on_lost)
{
    report_loss = on_lost;
    struct wire *wire = wire_from_descriptor(link);
    if (mux != NULL && mux_is_parked(mux)) {
        mux_rewire(mux, wire);
        return;
    }
    mux_close(mux, NULL);
    struct mux_options options = {
        .on_stream = methods_dispatch,
        .on_broken = on_broken,
        .max_streams = STREAMS_MAX,
    };
    mux = mux_new(wire, &options);
}

bool channel_serve(struct error *err)
{
    if (!text_equal(getenv(CHANNEL_VARIABLE), CHANNEL_VSOCK)) {
        return serial_serve(err);
    }
    running_time_watch(); /* this is Firecracker */
    return vsock_serve(err);
}
