/* The host says "CONNECT PORT\n". Firecracker answers "OK PORT\n" and from then on passes bytes
 * along, or else closes the connection if nobody listens in the guest. */
#include "vsock.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/channel.h"
#include "vmm/socket.h"

enum {
    REDIAL_MS = 20,
    ANSWER_MAX = 32,
};

struct vsock {
    struct wire wire;
    char *folder;
    struct wire *socket; /* NULL between attempts, and once closed */
    struct buffer answer;
    bool accepted;
    struct timer *redial;
    struct task release;
};

static void close_socket(struct vsock *vsock)
{
    struct wire *socket = TAKE(vsock->socket);
    if (socket != NULL) {
        socket->close(socket);
    }
    buffer_free(&vsock->answer);
}

static void report_break(struct vsock *vsock, const struct error *err)
{
    vsock->wire.handler->on_broken(vsock->wire.context, err);
}

/* Returns what follows the answer. */
static struct bytes read_answer(struct vsock *vsock, struct bytes bytes)
{
    const uint8_t *newline = memchr(bytes.data, '\n', bytes.size);
    size_t size = newline == NULL ? bytes.size : (size_t)(newline - bytes.data) + 1;
    buffer_append(&vsock->answer, BYTES_OF(bytes.data, MIN(size, (size_t)ANSWER_MAX)));
    if (newline == NULL && vsock->answer.size < ANSWER_MAX) {
        return NO_BYTES;
    }
    if (newline == NULL || text_after(buffer_text(&vsock->answer), "OK ") == NULL) {
        struct error err;
        error_set(&err, ERR_PROTOCOL, "the VMM's vsock answered neither OK nor with its end");
        report_break(vsock, &err);
        return NO_BYTES;
    }
    vsock->accepted = true;
    vsock->wire.handler->on_writable(vsock->wire.context);
    return bytes_after(bytes, size);
}

static void on_bytes(void *context, struct bytes bytes)
{
    struct vsock *vsock = context;
    if (!vsock->accepted) {
        bytes = read_answer(vsock, bytes);
    }
    if (bytes.size > 0 && vsock->socket != NULL) {
        vsock->wire.handler->on_bytes(vsock->wire.context, bytes);
    }
}

static void on_writable(void *context)
{
    const struct vsock *vsock = context;
    vsock->wire.handler->on_writable(vsock->wire.context);
}

static void on_broken(void *context, const struct error *err)
{
    struct vsock *vsock = context;
    if (vsock->accepted) {
        report_break(vsock, err);
    } else {
        close_socket(vsock);
        timer_start(vsock->redial, REDIAL_MS);
    }
}

static bool connect_socket(struct vsock *vsock, struct error *err)
{
    static const struct wire_handler handler = {on_bytes, on_writable, on_broken};
    AUTO_CLOSE int fd = socket_connect(vsock->folder, VSOCK_SOCKET_FILE, err);
    if (fd < 0) {
        return false;
    }
    AUTO_FREE char *line = text_format("CONNECT %d\n", CHANNEL_VSOCK_PORT);
    if (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0) {
        return error_system(err, errno, "cannot write to the VMM's vsock");
    }
    vsock->socket = wire_from_descriptor(descriptor_take(&fd));
    vsock->socket->handler = &handler;
    vsock->socket->context = vsock;
    return true;
}

static void redial(void *context)
{
    struct error err;
    if (!connect_socket(context, &err)) {
        err.code = ERR_DISCONNECTED;
        report_break(context, &err);
    }
}

static void write_some(struct wire *wire, struct buffer *out)
{
    const struct vsock *vsock = (struct vsock *)wire;
    if (vsock->accepted) {
        vsock->socket->write(vsock->socket, out);
    }
}

/* It may be closed from inside on_bytes, which still looks at it. */
static void close_wire(struct wire *wire)
{
    struct vsock *vsock = (struct vsock *)wire;
    close_socket(vsock);
    timer_free(vsock->redial);
    free(vsock->folder);
    task_defer(&vsock->release, free, vsock);
}

struct wire *vsock_dial(const char *folder, struct error *err)
{
    struct vsock *vsock = NEW(struct vsock);
    vsock->wire = (struct wire){.write = write_some, .close = close_wire};
    vsock->folder = text_copy(folder);
    vsock->redial = timer_new(redial, vsock);
    if (!connect_socket(vsock, err)) {
        close_wire(&vsock->wire);
        return NULL;
    }
    return &vsock->wire;
}
