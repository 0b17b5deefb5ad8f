/* Bytes are peeked at, sent, and only then taken from their socket. So what the other side will not
 * take yet stays in the kernel, where it slows the sender, and a relay needs no buffer. */
#include "relay.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "screen.h"

/* A socket, and the direction that begins at it. */
struct side {
    struct relay *relay;
    struct side *other;
    int fd;
    struct watch *watch;
    bool is_blocked; /* until the other side can be written to */
    bool has_ended;
    uint64_t carried;
};

struct relay {
    struct flow *flow;
    struct side guest;
    struct side origin;
    char *request;
    bool is_throttled;

    /* The guest's first bytes, of which `passed` may be sent, and guest.carried have been. */
    struct buffer first;
    size_t passed;
    bool is_screening;
};

static uint8_t space[256 * KIB];

/* `reason` is NULL for an orderly end. */
static void finish(void *context, const char *reason)
{
    AUTO_FREE struct relay *self = context;
    struct flow *flow = self->flow;
    struct egress_entry entry = {
        .began_at = flow->began_at,
        .protocol = flow->protocol,
        .request = self->request,
        .allowed = flow->route.verdict.allowed,
        .rule = flow->route.verdict.rule,
        .reason = reason,
        .bytes_sent = self->guest.carried,
        .bytes_received = self->origin.carried,
        .duration_ms = MAX(clock_unix_ms(), flow->began_at) - flow->began_at,
    };
    flow_log(flow, &entry);
    watch_free(self->guest.watch);
    watch_free(self->origin.watch);
    if (reason != NULL) {
        socket_reset(self->guest.fd);
        socket_reset(self->origin.fd);
    } else {
        close(self->guest.fd);
        close(self->origin.fd);
    }
    buffer_free(&self->first);
    free(self->request);
    flow_end(flow);
}

static void refuse(struct relay *self, const struct verdict *verdict)
{
    self->flow->route.verdict = *verdict;
    finish(self, verdict->reason);
}

static void watch_side(struct side *side)
{
    bool reads = !side->has_ended && !side->is_blocked && !side->relay->is_throttled;
    watch_set(side->watch, (reads ? WATCH_READ : 0) | (side->other->is_blocked ? WATCH_WRITE : 0));
}

/* These return false once the relay is freed. */

static bool survives_errno(struct relay *self)
{
    if (errno == EAGAIN) {
        return true;
    }
    finish(self, strerror(errno));
    return false;
}

static bool end_direction(struct side *from)
{
    from->has_ended = true;
    if (from->other->has_ended) {
        finish(from->relay, NULL);
        return false;
    }
    shutdown(from->other->fd, SHUT_WR);
    return true;
}

static bool screen(struct relay *self)
{
    struct verdict verdict;
    enum screening outcome =
        screen_relayed(self->flow, buffer_bytes(&self->first), &self->passed, &verdict);
    self->is_screening = outcome == SCREEN_MORE;
    if (outcome == SCREEN_REFUSED) {
        refuse(self, &verdict);
    }
    return outcome != SCREEN_REFUSED;
}

static bool send_first(struct relay *self)
{
    struct side *guest = &self->guest;
    if (guest->carried < self->passed) {
        ssize_t sent = send(self->origin.fd, self->first.data + guest->carried,
                            self->passed - guest->carried, 0);
        if (sent < 0 && !survives_errno(self)) {
            return false;
        }
        guest->carried += (size_t)MAX(sent, 0);
    }
    guest->is_blocked = guest->carried < self->passed;
    if (!guest->is_blocked && !self->is_screening) {
        buffer_free(&self->first);
    }
    return true;
}

static bool read_first(struct relay *self)
{
    ssize_t size = recv(self->guest.fd, space, SNIFF_SIZE_MAX - self->first.size, 0);
    if (size <= 0) {
        return size == 0 ? end_direction(&self->guest) : survives_errno(self);
    }
    buffer_append(&self->first, BYTES_OF(space, (size_t)size));
    flow_charge(self->flow, FROM_GUEST, (size_t)size);
    return screen(self) && send_first(self);
}

static bool pump(struct side *from)
{
    struct relay *self = from->relay;
    if (from == &self->guest && from->carried < self->passed) {
        return send_first(self);
    }
    from->is_blocked = false;
    size_t allowance = flow_allowance(self->flow);
    if (allowance == 0) {
        self->is_throttled = true;
        return true;
    }
    if (from == &self->guest && self->is_screening) {
        return read_first(self);
    }
    ssize_t size = recv(from->fd, space, MIN(allowance, sizeof(space)), MSG_PEEK);
    if (size <= 0) {
        return size == 0 ? end_direction(from) : survives_errno(self);
    }
    ssize_t sent = send(from->other->fd, space, (size_t)size, 0);
    from->is_blocked = sent < size;
    if (sent < 0) {
        return survives_errno(self);
    }
    recv(from->fd, space, (size_t)sent, MSG_TRUNC);
    from->carried += (size_t)sent;
    flow_charge(self->flow, from == &self->guest ? FROM_GUEST : FROM_ORIGIN, (size_t)sent);
    return true;
}

static void on_ready(void *context, int events)
{
    struct side *side = context;
    if ((events & WATCH_READ) != 0 && !pump(side)) {
        return;
    }
    if ((events & WATCH_WRITE) != 0 && !pump(side->other)) {
        return;
    }
    watch_side(side);
    watch_side(side->other);
}

static void on_dialled(void *context, int fd, const struct error *err)
{
    struct relay *self = context;
    if (err != NULL) {
        if (err->code == ERR_FORBIDDEN) {
            verdict_refuse(&self->flow->route.verdict, "proxy", "%s", err->message);
        }
        finish(self, err->message);
        return;
    }
    self->origin.fd = fd;
    self->origin.watch = watch_new(fd, on_ready, &self->origin);
    self->guest.watch = watch_new(self->guest.fd, on_ready, &self->guest);
    if (send_first(self)) {
        on_ready(&self->guest, 0);
    }
}

static void on_policy(void *context)
{
    struct relay *self = context;
    struct verdict verdict;
    if (!flow_may_relay(self->flow, &verdict)) {
        refuse(self, &verdict);
    }
}

static void on_allowance(void *context)
{
    struct relay *self = context;
    self->is_throttled = false;
    /* The quieter direction goes first, so that the other cannot starve it. */
    struct side *first = self->guest.carried < self->origin.carried ? &self->guest : &self->origin;
    if (first->has_ended || pump(first)) {
        on_ready(first->other, first->other->has_ended ? 0 : WATCH_READ);
    }
}

void relay_carry(const struct handover *handover, const struct sniff *sniff)
{
    static const struct carrier carrier = {on_policy, on_allowance, finish};
    struct relay *self = NEW(struct relay);
    struct flow *flow = handover->flow;
    self->flow = flow;
    self->guest = (struct side){.relay = self, .other = &self->origin, .fd = handover->fd};
    self->origin = (struct side){.relay = self, .other = &self->guest, .fd = -1};
    self->request = text_copy(sniff->request);
    buffer_append(&self->first, handover->first);
    self->passed = self->first.size;
    flow_carry(flow, &carrier, self);
    bool names_matter =
        flow->route.is_by_name || policy_reads_requests(flow_policy(flow)) || flow_inspects(flow);
    if (flow->protocol != EGRESS_TCP || !names_matter || screen(self)) {
        flow_dial(flow, on_dialled, self);
    }
}
