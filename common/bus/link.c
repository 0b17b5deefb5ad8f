/* A wire over an NNG stream. NNG holds our buffers while an operation is under way, so a closed
 * link is freed only when the last one has come back.
 *
 * Unlike its sockets, NNG's streams leave Nagle's algorithm on, which would hold a small frame back
 * until the peer's delayed acknowledgement. */
#include "link.h"

#include "aio.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "transport.h"

enum {
    RECEIVE_SIZE = 256 * 1024,
    DIAL_TIMEOUT_MS = 3000,
    /* For TLS's handshake, which NNG does not limit, and the caller's first bytes. */
    GREETING_TIMEOUT_MS = 30000,
    ACCEPT_PAUSE_MS = 100,
};

struct link {
    struct wire wire;
    char *address;
    nng_stream_dialer *dialer;
    nng_stream *stream;

    struct bus_aio input; /* dials, then receives */
    uint8_t *received;
    bool is_receiving;

    struct bus_aio output;
    struct buffer sending;
    bool is_sending;

    struct task task;
    struct error err;
    bool broken;
    bool closed;
};

static void destroy_when_idle(void *context)
{
    struct link *link = context;
    if (link->is_receiving || link->is_sending) {
        return;
    }
    task_cancel(&link->task);
    bus_aio_free(&link->input);
    bus_aio_free(&link->output);
    if (link->stream != NULL) {
        nng_stream_free(link->stream);
    }
    if (link->dialer != NULL) {
        nng_stream_dialer_free(link->dialer);
    }
    buffer_free(&link->sending);
    free(link->received);
    free(link->address);
    free(link);
}

static void report_break(void *context)
{
    struct link *link = context;
    link->wire.handler->on_broken(link->wire.context, &link->err);
}

static void note_break(struct link *link)
{
    link->broken = true;
    task_defer(&link->task, report_break, link);
}

/* Whether the link goes on after an operation. If not, it may be gone. */
static bool goes_on(struct link *link, const struct bus_aio *aio)
{
    int result = (int)nng_aio_result(aio->nng);
    if (link->closed) {
        destroy_when_idle(link);
        return false;
    }
    if (result != 0 && !link->broken) {
        transport_error(&link->err, ERR_DISCONNECTED, "talk to", link->address, result);
        note_break(link);
    }
    return !link->broken;
}

static void send_more(struct link *link)
{
    nng_iov piece = {link->sending.data, link->sending.size};
    nng_aio_set_iov(link->output.nng, 1, &piece);
    link->is_sending = true;
    nng_stream_send(link->stream, link->output.nng);
}

static void on_sent(void *context)
{
    struct link *link = context;
    link->is_sending = false;
    if (!goes_on(link, &link->output)) {
        return;
    }
    buffer_consume(&link->sending, nng_aio_count(link->output.nng));
    if (link->sending.size > 0) {
        send_more(link);
    } else {
        link->wire.handler->on_writable(link->wire.context);
    }
}

static void write_link(struct wire *wire, struct buffer *out)
{
    struct link *link = (struct link *)wire;
    if (link->stream == NULL || link->is_sending || link->broken) {
        return;
    }
    struct buffer spare = link->sending;
    link->sending = *out;
    *out = spare;
    send_more(link);
}

static void receive_more(struct link *link, nng_duration timeout_ms)
{
    nng_iov piece = {link->received, RECEIVE_SIZE};
    nng_aio_set_iov(link->input.nng, 1, &piece);
    link->is_receiving = true;
    nng_aio_set_timeout(link->input.nng, timeout_ms);
    nng_stream_recv(link->stream, link->input.nng);
}

static void on_received(void *context)
{
    struct link *link = context;
    link->is_receiving = false;
    if (!goes_on(link, &link->input)) {
        return;
    }
    link->wire.handler->on_bytes(link->wire.context,
                                 BYTES_OF(link->received, nng_aio_count(link->input.nng)));
    if (!link->closed) {
        receive_more(link, NNG_DURATION_INFINITE);
    }
}

static void begin(struct link *link, nng_duration timeout_ms)
{
    link->received = memory_resize(NULL, RECEIVE_SIZE);
    link->input.done = on_received;
    receive_more(link, timeout_ms);
}

static void on_dialed(void *context)
{
    struct link *link = context;
    link->is_receiving = false;
    if (nng_aio_result(link->input.nng) == 0) {
        link->stream = nng_aio_get_output(link->input.nng, 0);
    }
    if (goes_on(link, &link->input)) {
        begin(link, NNG_DURATION_INFINITE);
        link->wire.handler->on_writable(link->wire.context);
    }
}

static void close_link(struct wire *wire)
{
    struct link *link = (struct link *)wire;
    link->closed = true;
    if (link->stream != NULL) {
        nng_stream_close(link->stream);
    }
    nng_aio_cancel(link->input.nng);
    nng_aio_cancel(link->output.nng);
    task_cancel(&link->task);
    task_defer(&link->task, destroy_when_idle, link);
}

static struct link *link_new(const char *address)
{
    struct link *link = NEW(struct link);
    link->wire.write = write_link;
    link->wire.close = close_link;
    link->address = text_copy(address);
    bus_aio_init(&link->input, on_dialed, link);
    bus_aio_init(&link->output, on_sent, link);
    return link;
}

static bool dial(struct link *link, const char *node, struct error *err)
{
    AUTO_TRANSPORT transport = {0};
    if (!transport_to_dial(link->address, BUS_WORKER, node, &transport, err)) {
        return false;
    }
    int result = nng_stream_dialer_alloc(&link->dialer, transport.url);
    if (result != 0) {
        return transport_error(err, ERR_INVALID, "dial", link->address, result);
    }
    if (transport.tls != NULL) {
        bus_must(nng_stream_dialer_set_ptr(link->dialer, NNG_OPT_TLS_CONFIG, transport.tls));
        bus_must(nng_stream_dialer_set_bool(link->dialer, NNG_OPT_TCP_NODELAY, true));
    }
    link->is_receiving = true;
    nng_aio_set_timeout(link->input.nng, DIAL_TIMEOUT_MS);
    nng_stream_dialer_dial(link->dialer, link->input.nng);
    return true;
}

struct wire *link_dial(const char *address, const char *node)
{
    struct link *link = link_new(address);
    if (!dial(link, node, &link->err)) {
        note_break(link);
    }
    return &link->wire;
}

struct listener {
    nng_stream_listener *nng;
    struct bus_aio aio;
    struct timer *pause;
    void (*on_link)(struct wire *wire);
};

static void accept_next(void *context)
{
    struct listener *listener = context;
    nng_stream_listener_accept(listener->nng, listener->aio.nng);
}

static void on_accepted(void *context)
{
    struct listener *listener = context;
    int result = (int)nng_aio_result(listener->aio.nng);
    if (result != 0) {
        /* Such as for want of descriptors, which trying again at once would not mend. */
        log_warn("cannot accept a gateway's link: %s", nng_strerror(result));
        timer_start(listener->pause, ACCEPT_PAUSE_MS);
        return;
    }
    struct link *link = link_new("a gateway");
    link->stream = nng_aio_get_output(listener->aio.nng, 0);
    begin(link, GREETING_TIMEOUT_MS);
    accept_next(listener);
    listener->on_link(&link->wire);
}

bool link_listen(const char *address, void (*on_link)(struct wire *wire), struct error *err)
{
    AUTO_TRANSPORT transport = {0};
    if (!transport_to_listen(address, BUS_GATEWAY, &transport, err)) {
        return false;
    }
    nng_stream_listener *nng = NULL;
    int result = nng_stream_listener_alloc(&nng, transport.url);
    if (result == 0 && transport.tls != NULL) {
        bus_must(nng_stream_listener_set_ptr(nng, NNG_OPT_TLS_CONFIG, transport.tls));
        bus_must(nng_stream_listener_set_bool(nng, NNG_OPT_TCP_KEEPALIVE, true));
        bus_must(nng_stream_listener_set_bool(nng, NNG_OPT_TCP_NODELAY, true));
    }
    if (result == 0 && (result = nng_stream_listener_listen(nng)) != 0) {
        nng_stream_listener_free(nng);
    }
    if (result != 0) {
        return transport_error(err, ERR_UNAVAILABLE, "listen on", address, result);
    }
    struct listener *listener = NEW(struct listener);
    listener->nng = nng;
    listener->on_link = on_link;
    listener->pause = timer_new(accept_next, listener);
    bus_aio_init(&listener->aio, on_accepted, listener);
    accept_next(listener);
    return true;
}
