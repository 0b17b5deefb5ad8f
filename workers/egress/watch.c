#include "watch.h"

#include <netinet/tcp.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"

_Static_assert((int)WATCH_READ == UV_READABLE && (int)WATCH_WRITE == UV_WRITABLE,
               "passed on as is");

struct watch {
    uv_poll_t poll;
    int events;
    ready_fn ready;
    void *context;
};

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = poll->data;
    if (status < 0) {
        events = watch->events;
        uv_poll_start(poll, events, on_poll); /* libuv has stopped it */
    }
    watch->ready(watch->context, events);
}

struct watch *watch_new(int fd, ready_fn ready, void *context)
{
    struct watch *watch = NEW(struct watch);
    if (uv_poll_init(uv_default_loop(), &watch->poll, fd) != 0) {
        abort(); /* only for a descriptor that cannot be polled, which is the caller's bug */
    }
    watch->poll.data = watch;
    watch->ready = ready;
    watch->context = context;
    return watch;
}

void watch_set(struct watch *watch, int events)
{
    if (watch->events != events) {
        watch->events = events;
        uv_poll_start(&watch->poll, events, on_poll);
    }
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void watch_free(struct watch *watch)
{
    if (watch != NULL) {
        uv_close((uv_handle_t *)&watch->poll, on_closed);
    }
}

void socket_reset(int fd)
{
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        close(fd);
    }
}

void socket_send_promptly(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}
