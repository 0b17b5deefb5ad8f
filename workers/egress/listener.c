#include "listener.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include <linux/netfilter_ipv4.h>

#include "common/core/memory.h"
#include "dns_server.h"
#include "flow_state.h"
#include "opening.h"

enum {
    ACCEPTS_PER_TURN = 8, /* so that a flood from one guest delays no other */
    PAUSE_MS = 100,
};

struct listener {
    struct sandbox *sandbox;
    int fd;
    struct watch *watch;
    struct timer *pause;
};

static bool find_destination(int fd, struct sockaddr_in *address)
{
    socklen_t size = sizeof(*address);
    return getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, address, &size) == 0 && address->sin_port != 0;
}

static void admit(struct sandbox *sandbox, int fd)
{
    struct sockaddr_in destination = {0};
    struct flow *flow = find_destination(fd, &destination) ? flow_new(sandbox, &destination) : NULL;
    if (flow == NULL) {
        socket_reset(fd);
        return;
    }
    socket_send_promptly(fd);
    if (flow->route.port == NS_DEFAULTPORT) {
        dns_stream_open(flow, fd);
    } else {
        opening_start(flow, fd);
    }
}

static void on_ready(void *context, int events)
{
    struct listener *self = context;
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        int fd = accept4(self->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(self->sandbox, fd);
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED) {
            watch_set(self->watch, 0);
            timer_start(self->pause, PAUSE_MS);
        }
        return;
    }
}

static void listen_again(void *context)
{
    watch_set(((struct listener *)context)->watch, WATCH_READ);
}

struct listener *listener_open(struct sandbox *sandbox, int fd)
{
    struct listener *self = NEW(struct listener);
    *self = (struct listener){sandbox, fd, watch_new(fd, on_ready, self),
                              timer_new(listen_again, self)};
    listen_again(self);
    return self;
}

void listener_close(struct listener *listener)
{
    if (listener != NULL) {
        timer_free(listener->pause);
        watch_free(listener->watch);
        close(listener->fd);
        free(listener);
    }
}
