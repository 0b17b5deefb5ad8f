/* The port is opened once and never closed, so a restored guest is already listening. Each mux
 * gets a duplicate of the descriptor.
 *
 * While no worker is connected, the port reports a hang-up to every poll, so the loop cannot wait
 * on it. An edge-triggered epoll set can: it stays quiet until the port's state changes. */
#include "serial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

#include "boot/device.h"
#include "channel.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "kernel_file.h"

#define PORTS "/sys/class/virtio-ports"
#define PORT_NAME "warren"

static int port = -1;
static int changes = -1;
static uv_poll_t changes_watcher;

static void await_worker(void *context);

static bool worker_is_connected(void)
{
    struct pollfd state = {.fd = port, .events = POLLIN};
    return poll(&state, 1, 0) >= 0 && (state.revents & POLLHUP) == 0;
}

static void on_port_change(uv_poll_t *watcher, int status, int events)
{
    struct epoll_event change;
    epoll_wait(changes, &change, 1, 0);
    if (!worker_is_connected()) {
        return;
    }
    int link = fcntl(port, F_DUPFD_CLOEXEC, 0);
    if (link < 0) {
        log_error("cannot duplicate the channel: %s", uv_strerror(-errno));
        return;
    }
    epoll_ctl(changes, EPOLL_CTL_DEL, port, NULL);
    channel_take(link, await_worker);
}

/* Adding the port reports its present state once, which covers a worker that is already there. */
static void await_worker(void *context)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLOUT | EPOLLET};
    epoll_ctl(changes, EPOLL_CTL_ADD, port, &interest);
}

static bool open_port(void *context)
{
    DIR *ports = opendir(PORTS);
    if (ports == NULL) {
        return false;
    }
    const struct dirent *entry = NULL;
    while (port < 0 && (entry = readdir(ports)) != NULL) {
        AUTO_FREE char *name_path = text_format(PORTS "/%s/name", entry->d_name);
        AUTO_FREE char *device = text_format("/dev/%s", entry->d_name);
        struct kernel_text name;
        if (text_equal(kernel_file_read(AT_FDCWD, name_path, &name), PORT_NAME "\n")) {
            port = open(device, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        }
    }
    closedir(ports);
    return port >= 0;
}

bool serial_serve(struct error *err)
{
    if (!device_await(open_port, NULL)) {
        return error_set(err, ERR_INTERNAL, "the VM has no serial port named `" PORT_NAME "`");
    }
    changes = epoll_create1(EPOLL_CLOEXEC);
    if (changes < 0) {
        return error_system(err, errno, "cannot watch the channel");
    }
    uv_poll_init(uv_default_loop(), &changes_watcher, changes);
    uv_poll_start(&changes_watcher, UV_READABLE, on_port_change);
    await_worker(NULL);
    return true;
}
