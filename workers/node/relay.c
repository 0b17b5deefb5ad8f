#include "relay.h"

#include "capacity.h"
#include "common/bus/link.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/metrics/metrics.h"
#include "common/stream/mux.h"
#include "sandboxes/network.h"

enum {
    STREAMS_PER_LINK_MAX = 65536,
};

struct gateway {
    TAILQ_ENTRY(gateway) link;
    struct mux *mux;
};

/* Otherwise only the kernel's epoll set points to an idle link, which then looks like a leak. */
static TAILQ_HEAD(, gateway) gateways = TAILQ_HEAD_INITIALIZER(gateways);

/* A method that this release lacks passes: the gateway and the guest may both be newer. */
static bool admit(const struct sandbox *sandbox, const struct stream_opening *opening,
                  struct error *err)
{
    if (sandbox == NULL || !text_equal(sandbox->claim.tenant, opening->tenant)) {
        return sandbox_unknown(opening->sandbox_id, err);
    }
    const struct method_kind *method = method_kind_of(opening->method);
    if (method != NULL && method->caller == WORKER_ONLY) {
        return error_set(err, ERR_FORBIDDEN, "only a worker may call %s", method->name);
    }
    if (opening->method == METHOD_EGRESS_LOG) {
        return sandbox->end == NULL || sandbox_refusal(sandbox, err);
    }
    if (sandbox->state != STATE_RUNNING) {
        return sandbox_refusal(sandbox, err);
    }
    if (sandbox->splices.count >= STREAMS_PER_SANDBOX_MAX) {
        return error_set(err, ERR_RATE_LIMITED, "sandbox %s already has %d streams open",
                         opening->sandbox_id, STREAMS_PER_SANDBOX_MAX);
    }
    /* The guest would take the file into its cache, and learn only later that it cannot keep it. */
    bool is_upload = opening->method == METHOD_WRITE_FILE || opening->method == METHOD_UNPACK;
    return !is_upload || capacity_check_writes(&capacity, err);
}

static void note_stream(const struct stream_opening *opening, const struct error *refusal)
{
    const struct method_kind *method = method_kind_of(opening->method);
    const char *name = method != NULL ? method->name : "unknown";
    METRIC_ADD(warren_worker_streams_total, .value = 1, .labels = {name});
    log_for_request(
        opening->method == METHOD_ATTACH ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, opening->request_id,
        "%s in %s%s%s", name, opening->sandbox_id,
        refusal == NULL ? "" : " was refused: ", refusal == NULL ? "" : refusal->message);
}

static void on_stream(void *context, struct stream *stream, const struct stream_opening *opening)
{
    struct sandbox *sandbox = map_get(&sandboxes, opening->sandbox_id);
    struct error err;
    bool is_admitted = admit(sandbox, opening, &err);
    note_stream(opening, is_admitted ? NULL : &err);
    if (!is_admitted) {
        stream_close(stream, &err);
        return;
    }
    if (opening->method == METHOD_EGRESS_LOG) {
        sandbox_network_serve_log(sandbox, stream, opening->body);
        return;
    }
    struct stream *guest = vm_open_stream(sandbox->vm, opening->method, opening->body);
    if (guest == NULL) {
        sandbox_refusal(sandbox, &err);
        stream_close(stream, &err);
        return;
    }
    pools_note_activity();
    splices_add(&sandbox->splices, stream, guest, opening);
}

static void on_broken(void *context, const struct error *err)
{
    AUTO_FREE struct gateway *gateway = context;
    log_write(err->code == ERR_PROTOCOL ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
              "a gateway's link has ended: %s", err->message);
    TAILQ_REMOVE(&gateways, gateway, link);
    mux_close(gateway->mux, NULL);
}

static void on_link(struct wire *wire)
{
    struct gateway *gateway = NEW(struct gateway);
    TAILQ_INSERT_TAIL(&gateways, gateway, link);
    struct mux_options options = {
        .on_stream = on_stream,
        .on_broken = on_broken,
        .context = gateway,
        .max_streams = STREAMS_PER_LINK_MAX,
    };
    gateway->mux = mux_new(wire, &options);
}

/* A guest can answer every ping, and no request. */
static void on_tick(void *context)
{
    MAP_FOREACH(struct sandbox, sandbox, &sandboxes) {
        if (sandbox->state == STATE_RUNNING) {
            splices_tick(&sandbox->splices);
        }
    }
}

bool relay_listen(const char *address, struct error *err)
{
    static struct timer *ticker;
    if (settings.guest_silence_ms > 0) {
        ticker = timer_new(on_tick, NULL);
        timer_repeat(ticker, settings.guest_silence_ms);
    }
    return link_listen(address, on_link, err);
}
