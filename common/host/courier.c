#include "courier.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/list.h"
#include "common/core/memory.h"
#include "common/core/text.h"

struct header {
    uint32_t size;
    uint32_t fd_count;
};

union control {
    struct cmsghdr aligned;
    char space[CMSG_SPACE(COURIER_DESCRIPTORS_MAX * sizeof(int))];
};

/* A message on its way in or out, from its header on. */
struct transit {
    TAILQ_ENTRY(transit) link;
    struct buffer bytes;
    struct parcel parcel;
};

struct courier {
    uv_poll_t poll;
    int fd;
    const struct courier_handler *handler;
    void *context;
    struct transit incoming;
    TAILQ_HEAD(, transit) outgoing;
    int events; /* that it watches for */
    bool closed;
};

static void close_descriptors(struct parcel *parcel)
{
    while (parcel->fd_count > 0) {
        descriptor_release(&parcel->fds[--parcel->fd_count]);
    }
}

/* Messages may hold secrets. */
static void transit_clear(struct transit *transit)
{
    close_descriptors(&transit->parcel);
    if (transit->bytes.memory != NULL) {
        explicit_bzero(transit->bytes.memory, transit->bytes.capacity);
    }
    buffer_free(&transit->bytes);
}

static void drop_outgoing(struct courier *self, struct transit *transit)
{
    TAILQ_REMOVE(&self->outgoing, transit, link);
    transit_clear(transit);
    free(transit);
}

static bool send_some(int fd, struct transit *transit)
{
    union control control = {0};
    struct iovec vector = {transit->bytes.data, transit->bytes.size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    size_t fds_size = transit->parcel.fd_count * sizeof(int);
    if (fds_size > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fds_size);
        control.aligned.cmsg_len = CMSG_LEN(fds_size);
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.aligned), transit->parcel.fds, fds_size);
    }
    ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
        return false;
    }
    close_descriptors(&transit->parcel);
    buffer_consume(&transit->bytes, (size_t)sent);
    return true;
}

static bool flush(struct courier *self, struct error *err)
{
    struct transit *transit;
    TAILQ_FOREACH_SAFE(transit, &self->outgoing, link, next) {
        while (transit->bytes.size > 0) {
            if (!send_some(self->fd, transit)) {
                return errno == EAGAIN || error_system(err, errno, "cannot send");
            }
        }
        drop_outgoing(self, transit);
    }
    return true;
}

static void keep_descriptors(struct msghdr *message, struct parcel *parcel)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (control == NULL || control->cmsg_type != SCM_RIGHTS) {
        return;
    }
    close_descriptors(parcel);
    parcel->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(parcel->fds, CMSG_DATA(control), parcel->fd_count * sizeof(int));
}

/* The size of the incoming message, as far as that is known. */
static size_t expected_size(const struct transit *transit)
{
    struct header header = {0};
    if (transit->bytes.size >= sizeof(header)) {
        memcpy(&header, transit->bytes.data, sizeof(header));
    }
    return sizeof(header) + le32toh(header.size);
}

/* Never reads past a message's end, so that descriptors stay with their own message. */
static bool receive(struct courier *self, struct error *err)
{
    struct transit *transit = &self->incoming;
    while (transit->bytes.size < expected_size(transit)) {
        size_t wanted = expected_size(transit) - transit->bytes.size;
        if (wanted > COURIER_MESSAGE_MAX) {
            return error_set(err, ERR_PROTOCOL, "a message of %zu bytes is too large", wanted);
        }
        union control control;
        struct iovec vector = {buffer_reserve(&transit->bytes, wanted), wanted};
        struct msghdr message = {.msg_iov = &vector,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof(control)};
        ssize_t got = recvmsg(self->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got < 0 && errno == EAGAIN) {
            return true;
        }
        if (got <= 0) {
            return error_set(err, ERR_DISCONNECTED, "the other end has gone");
        }
        keep_descriptors(&message, &transit->parcel);
        transit->bytes.size += (size_t)got;
    }
    transit->parcel.encoded = bytes_after(buffer_bytes(&transit->bytes), sizeof(struct header));
    self->handler->on_parcel(self->context, &transit->parcel);
    transit_clear(transit);
    return true;
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct courier *self)
{
    int events = UV_READABLE | (TAILQ_EMPTY(&self->outgoing) ? 0 : UV_WRITABLE);
    if (self->events != events) {
        self->events = events;
        uv_poll_start(&self->poll, events, on_poll);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct courier *self = poll->data;
    struct error err;
    self->events = status < 0 ? 0 : self->events; /* libuv has then stopped the watch */
    bool is_sound = receive(self, &err) && (self->closed || flush(self, &err));
    if (self->closed) {
        return;
    }
    if (is_sound) {
        watch(self);
        return;
    }
    uv_poll_stop(poll);
    self->events = 0;
    err.code = ERR_DISCONNECTED;
    self->handler->on_broken(self->context, &err);
}

struct courier *courier_new(int fd, const struct courier_handler *handler, void *context)
{
    struct courier *self = NEW(struct courier);
    self->fd = fd;
    self->handler = handler;
    self->context = context;
    TAILQ_INIT(&self->outgoing);
    if (uv_poll_init(uv_default_loop(), &self->poll, fd) != 0) {
        abort(); /* only for a descriptor that cannot be polled, which is the caller's bug */
    }
    self->poll.data = self;
    watch(self);
    return self;
}

static int open_socket(const char *path, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address->sun_path)) {
        error_set(err, ERR_INVALID, "%s is too long for a socket's path", path);
        return -1;
    }
    text_store(address->sun_path, sizeof(address->sun_path), path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        error_system(err, errno, "cannot make a socket");
    }
    return fd;
}

struct courier *courier_dial(const char *path, const struct courier_handler *handler, void *context,
                             struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = open_socket(path, &address, err);
    if (fd < 0) {
        return NULL;
    }
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
        int cause = errno;
        error_system(err, cause, "cannot connect to %s", path);
        err->code = cause == ECONNREFUSED ? ERR_NO_PATH : err->code;
        return NULL;
    }
    return courier_new(descriptor_take(&fd), handler, context);
}

int courier_listen(const char *path, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = open_socket(path, &address, err);
    if (fd < 0) {
        return -1;
    }
    unlink(path);
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        chmod(path, S_IRUSR | S_IWUSR) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_system(err, errno, "cannot listen on %s", path);
        return -1;
    }
    return descriptor_take(&fd);
}

void courier_send(struct courier *courier, const struct message_type *type, const void *message,
                  const int *fds, size_t fd_count)
{
    assert(fd_count <= COURIER_DESCRIPTORS_MAX);
    struct transit *transit = NEW(struct transit);
    struct header header = {.fd_count = htole32((uint32_t)fd_count)};
    buffer_append(&transit->bytes, BYTES_OF(&header, sizeof(header)));
    message_encode(type, message, &transit->bytes);
    header.size = htole32((uint32_t)(transit->bytes.size - sizeof(header)));
    memcpy(transit->bytes.data, &header, sizeof(header));
    for (size_t i = 0; i < fd_count; i++) {
        transit->parcel.fds[transit->parcel.fd_count++] = fds[i];
    }
    TAILQ_INSERT_TAIL(&courier->outgoing, transit, link);
    struct error met_again_by_on_poll;
    flush(courier, &met_again_by_on_poll);
    watch(courier);
}

static void on_closed(uv_handle_t *handle)
{
    struct courier *self = handle->data;
    transit_clear(&self->incoming);
    free(self);
}

void courier_close(struct courier *courier)
{
    if (courier == NULL) {
        return;
    }
    courier->closed = true;
    struct transit *transit;
    TAILQ_FOREACH_SAFE(transit, &courier->outgoing, link, next) {
        drop_outgoing(courier, transit);
    }
    uv_close((uv_handle_t *)&courier->poll, on_closed);
    close(courier->fd);
}
