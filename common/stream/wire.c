/* A wire over a descriptor. It polls, since libuv's streams do not take a character device. */
#include "wire.h"

#include <errno.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

struct descriptor_wire {
    struct wire wire;
    uv_poll_t poll;
    int fd;
    int events;
    int errno_value;
    struct task report;
    bool closed;
};

static void report_break(void *context)
{
    struct descriptor_wire *self = context;
    struct error err;
    error_system(&err, self->errno_value, "the link broke");
    err.code = ERR_DISCONNECTED;
    self->wire.handler->on_broken(self->wire.context, &err);
}

static void note_break(struct descriptor_wire *self, int errno_value)
{
    if (self->errno_value == 0) {
        self->errno_value = errno_value;
        uv_poll_stop(&self->poll);
        task_defer(&self->report, report_break, self);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct descriptor_wire *self, int events)
{
    if (self->events != events && self->errno_value == 0) {
        self->events = events;
        uv_poll_start(&self->poll, events, on_poll);
    }
}

/* A virtio port gives one page a read, so gather before passing anything on. */
static void read_some(struct descriptor_wire *self)
{
    static uint8_t space[256 * KIB];
    size_t used = 0;
    while (used < sizeof(space)) {
        ssize_t got = TEMP_FAILURE_RETRY(read(self->fd, space + used, sizeof(space) - used));
        if (got <= 0) {
            if (got == 0 || errno != EAGAIN) {
                note_break(self, got == 0 ? ECONNRESET : errno);
            }
            break;
        }
        used += (size_t)got;
    }
    if (used > 0) {
        self->wire.handler->on_bytes(self->wire.context, BYTES_OF(space, used));
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct descriptor_wire *self = poll->data;
    if (status < 0 || (events & UV_READABLE) != 0) {
        read_some(self);
    }
    if (self->closed) {
        return;
    }
    if (status < 0) {
        note_break(self, ECONNRESET);
    } else if ((events & UV_WRITABLE) != 0) {
        watch(self, UV_READABLE);
        self->wire.handler->on_writable(self->wire.context);
    }
}

static void write_some(struct wire *wire, struct buffer *out)
{
    struct descriptor_wire *self = (struct descriptor_wire *)wire;
    while (out->size > 0 && self->errno_value == 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(self->fd, out->data, out->size));
        if (written > 0) {
            buffer_consume(out, (size_t)written);
        } else if (written == 0 || errno == EAGAIN) {
            watch(self, UV_READABLE | UV_WRITABLE);
            return;
        } else {
            note_break(self, errno);
        }
    }
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_wire(struct wire *wire)
{
    struct descriptor_wire *self = (struct descriptor_wire *)wire;
    self->closed = true;
    task_cancel(&self->report);
    uv_close((uv_handle_t *)&self->poll, on_closed);
    close(self->fd);
}

struct wire *wire_from_descriptor(int fd)
{
    struct descriptor_wire *self = NEW(struct descriptor_wire);
    self->wire.write = write_some;
    self->wire.close = close_wire;
    self->fd = fd;
    if (uv_poll_init(uv_default_loop(), &self->poll, fd) != 0) {
        abort(); /* only for a descriptor that cannot be polled, which is the caller's bug */
    }
    self->poll.data = self;
    watch(self, UV_READABLE);
    return &self->wire;
}
