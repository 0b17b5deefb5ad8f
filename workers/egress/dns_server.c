#include "dns_server.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <unistd.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "cursor.h"
#include "dns_lookup.h"
#include "flow_state.h"

enum {
    QUERY_SIZE_MAX = 1232,
    QUERIES_PER_TURN = 16,
    UNANSWERED_MAX = 512,
    PAUSE_MS = 20,
    LENGTH_SIZE = 2,
};

static bool is_within_rate(struct sandbox *sandbox)
{
    return bucket_balance(&sandbox->lookups.rate, clock_steady_ms()) > 0;
}

/* ---- UDP ---- */

struct datagram {
    TAILQ_ENTRY(datagram) link;
    struct dns_socket *server;
    struct sockaddr_in sender;
    struct dns_lookup *lookup;
};

struct dns_socket {
    struct sandbox *sandbox;
    int fd;
    struct watch *watch;
    struct timer *pause;
    TAILQ_HEAD(, datagram) unanswered;
    size_t unanswered_count;
};

static void on_datagram_answered(void *context, struct bytes answer)
{
    AUTO_FREE struct datagram *datagram = context;
    struct dns_socket *self = datagram->server;
    sendto(self->fd, answer.data, answer.size, MSG_DONTWAIT, (struct sockaddr *)&datagram->sender,
           sizeof(datagram->sender));
    TAILQ_REMOVE(&self->unanswered, datagram, link);
    self->unanswered_count--;
}

static bool receive_datagram(struct dns_socket *self)
{
    uint8_t packet[QUERY_SIZE_MAX];
    AUTO_FREE struct datagram *datagram = NEW(struct datagram);
    socklen_t sender_size = sizeof(datagram->sender);
    ssize_t size = recvfrom(self->fd, packet, sizeof(packet), MSG_DONTWAIT,
                            (struct sockaddr *)&datagram->sender, &sender_size);
    if (size < 0) {
        return false;
    }
    datagram->server = self;
    datagram->lookup = dns_lookup_start(self->sandbox, BYTES_OF(packet, (size_t)size), NS_PACKETSZ,
                                        on_datagram_answered, datagram);
    if (datagram->lookup != NULL) {
        struct datagram *kept = TAKE(datagram);
        TAILQ_INSERT_TAIL(&self->unanswered, kept, link);
        self->unanswered_count++;
    }
    return true;
}

static void on_datagrams(void *context, int events)
{
    struct dns_socket *self = context;
    for (int turn = 0; turn < QUERIES_PER_TURN; turn++) {
        if (!is_within_rate(self->sandbox) || self->unanswered_count == UNANSWERED_MAX) {
            watch_set(self->watch, 0);
            timer_start(self->pause, PAUSE_MS);
            return;
        }
        if (!receive_datagram(self)) {
            return;
        }
    }
}

static void read_again(void *context)
{
    watch_set(((struct dns_socket *)context)->watch, WATCH_READ);
}

struct dns_socket *dns_socket_open(struct sandbox *sandbox, int fd)
{
    struct dns_socket *self = NEW(struct dns_socket);
    self->sandbox = sandbox;
    self->fd = fd;
    self->watch = watch_new(fd, on_datagrams, self);
    self->pause = timer_new(read_again, self);
    TAILQ_INIT(&self->unanswered);
    read_again(self);
    return self;
}

void dns_socket_close(struct dns_socket *server)
{
    if (server == NULL) {
        return;
    }
    struct datagram *datagram;
    TAILQ_FOREACH_SAFE(datagram, &server->unanswered, link, next) {
        dns_lookup_cancel(datagram->lookup);
        free(datagram);
    }
    timer_free(server->pause);
    watch_free(server->watch);
    close(server->fd);
    free(server);
}

/* ---- TCP, one query at a time ---- */

struct dns_stream {
    struct flow *flow;
    int fd;
    struct watch *watch;
    struct timer *pause;
    struct buffer input;
    struct buffer output;
    struct dns_lookup *lookup;
};

static void end_stream(void *context, const char *reason)
{
    AUTO_FREE struct dns_stream *self = context;
    dns_lookup_cancel(self->lookup);
    timer_free(self->pause);
    watch_free(self->watch);
    close(self->fd);
    buffer_free(&self->input);
    buffer_free(&self->output);
    flow_end(self->flow);
}

static void on_stream_answered(void *context, struct bytes answer)
{
    struct dns_stream *self = context;
    self->lookup = NULL;
    buffer_append_number(&self->output, (uint32_t)answer.size, LENGTH_SIZE);
    buffer_append(&self->output, answer);
    watch_set(self->watch, WATCH_WRITE);
}

static void take_query(void *context)
{
    struct dns_stream *self = context;
    struct cursor cursor = {.rest = buffer_bytes(&self->input)};
    size_t size = cursor_number(&cursor, LENGTH_SIZE);
    struct bytes packet = cursor_bytes(&cursor, size);
    watch_set(self->watch, cursor.overrun ? WATCH_READ : 0);
    if (size > QUERY_SIZE_MAX) {
        end_stream(self, NULL);
        return;
    }
    if (cursor.overrun) {
        return;
    }
    if (!is_within_rate(self->flow->sandbox)) {
        timer_start(self->pause, PAUSE_MS);
        return;
    }
    self->lookup =
        dns_lookup_start(self->flow->sandbox, packet, UINT16_MAX, on_stream_answered, self);
    buffer_consume(&self->input, LENGTH_SIZE + size);
    flow_charge(self->flow, FROM_GUEST, size);
    if (self->lookup == NULL) {
        end_stream(self, NULL);
    }
}

static void on_stream_ready(void *context, int events)
{
    struct dns_stream *self = context;
    bool is_sending = self->output.size > 0;
    ssize_t size = is_sending ? send(self->fd, self->output.data, self->output.size, 0)
                              : recv(self->fd, buffer_reserve(&self->input, QUERY_SIZE_MAX),
                                     QUERY_SIZE_MAX, 0);
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN) {
            end_stream(self, NULL);
        }
        return;
    }
    if (is_sending) {
        buffer_consume(&self->output, (size_t)size);
    } else {
        self->input.size += (size_t)size;
    }
    if (self->output.size == 0) {
        take_query(self);
    }
}

/* Each query is judged when it comes, and no allowance is asked for. */
static void ignore(void *context)
{
}

void dns_stream_open(struct flow *flow, int fd)
{
    static const struct carrier carrier = {ignore, ignore, end_stream};
    struct dns_stream *self = NEW(struct dns_stream);
    self->flow = flow;
    self->fd = fd;
    self->watch = watch_new(fd, on_stream_ready, self);
    self->pause = timer_new(take_query, self);
    flow_carry(flow, &carrier, self);
    watch_set(self->watch, WATCH_READ);
}
