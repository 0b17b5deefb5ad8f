/* A snapshot ends every connection but leaves the listener, so the worker just dials again. */
#include "vsock.h"

#include <errno.h>
#include <sys/socket.h>
#include <uv.h>

#include <linux/vm_sockets.h>

#include "channel.h"
#include "common/core/memory.h"
#include "schemas/channel.h"

enum {
    BACKLOG = 8,
};

static int listener = -1;
static uv_poll_t watcher;

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct sockaddr_vm peer = {0};
    socklen_t size = sizeof(peer);
    AUTO_CLOSE int link =
        accept4(listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* The workload can get here too, over vsock's loopback, and must not pass for the worker. */
    if (link >= 0 && peer.svm_cid == VMADDR_CID_HOST) {
        channel_take(descriptor_take(&link), NULL);
    }
}

bool vsock_serve(struct error *err)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK,
        .svm_cid = VMADDR_CID_ANY,
        .svm_port = CHANNEL_VSOCK_PORT,
    };
    listener = socket(AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, BACKLOG) != 0) {
        return error_system(err, errno, "cannot listen on vsock");
    }
    uv_poll_init(uv_default_loop(), &watcher, listener);
    uv_poll_start(&watcher, UV_READABLE, on_connection);
    return true;
}
