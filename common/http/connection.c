/* The socket is polled rather than wrapped in a uv_tcp_t, which cannot tell that its peer has gone
 * once it has stopped reading.
 *
 * To close a socket that has unread input resets it, and the client may then lose our answer. So a
 * close is in steps: send everything, end our side, and discard input until the client ends its. */
#include "connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    READ_SIZE = 128 * KIB,
    INPUT_HIGH_MARK = 128 * KIB,
    STREAM_WINDOW = MIB,
    SALVAGED_SIZE_MAX = 8 * MIB, /* more than the kernel holds */
    /* Keeps the kernel's queue short, so that back-pressure reaches the source early. */
    UNSENT_IN_KERNEL_MAX = 128 * KIB,
    /* A host that vanishes without a word is noticed within about a minute. */
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 3,
};

static void on_poll(uv_poll_t *poll, int status, int events);

size_t connection_backlog(const struct connection *connection)
{
    return connection->output.size + connection->encrypted.size;
}

size_t connection_stream_window(const struct connection *connection)
{
    const struct http_meter *meter = &connection->set->meter;
    return meter->window == NULL ? STREAM_WINDOW : meter->window(meter->context);
}

static bool wants_input(const struct connection *connection)
{
    /* TLS answers some messages by itself, which must not pile up unread. */
    return !connection->input_ended && !connection->is_resting &&
           connection->input.size < INPUT_HIGH_MARK &&
           connection->encrypted.size < OUTPUT_HIGH_MARK;
}

static void note_traffic(struct connection *connection, size_t size)
{
    if (connection->set->crowd != NULL) {
        crowd_note_traffic(connection->set->crowd, &connection->member, size);
    }
}

static void place_in_crowd(struct connection *connection)
{
    if (connection->set->crowd == NULL) {
        return;
    }
    bool is_slow =
        connection->awaits_body || connection_backlog(connection) + connection->queued > 0;
    size_t held = connection->held;
    if (connection->is_idle) {
        held += connection->input.capacity + connection->output.capacity +
                connection->encrypted.capacity;
    }
    crowd_place(connection->set->crowd, &connection->member, connection->is_idle, is_slow, held);
}

static void shed_memory(const struct connection_set *set)
{
    struct connection *holder = NULL;
    while (set->crowd != NULL &&
           (holder = crowd_choose_for_memory(set->crowd, set->options.limits.max_held)) != NULL) {
        connection_give_way(holder);
    }
}

static void watch(struct connection *connection)
{
    int events = (wants_input(connection) ? UV_READABLE : 0) |
                 (connection->peer_closed ? 0 : UV_DISCONNECT) |
                 (connection_backlog(connection) > 0 ? UV_WRITABLE : 0);
    if (events == 0) {
        events = UV_PRIORITIZED; /* with no event to watch, libuv would not report a reset */
    }
    if (events != connection->watched_events) {
        connection->watched_events = events;
        uv_poll_start(&connection->poll, events, on_poll);
    }
}

static void end_input(struct connection *connection)
{
    connection->peer_closed = true;
    connection->input_ended = true;
}

static void accept_input(struct connection *connection, struct bytes received)
{
    if (connection->state != CONNECTION_OPEN) {
        connection->discarded += received.size;
        if (connection->discarded > DISCARD_SIZE_MAX) {
            connection_close_now(connection);
        }
        return;
    }
    if (connection->tls == NULL) {
        buffer_append(&connection->input, received);
        return;
    }
    switch (tls_decrypt(connection->tls, received, &connection->input, &connection->encrypted)) {
    case TLS_OPEN:
        break;
    case TLS_CLOSED_BY_PEER:
        end_input(connection);
        break;
    case TLS_FAILED:
        connection_close_now(connection);
        break;
    }
}

void connection_feed(struct connection *connection, struct bytes received)
{
    if (received.size > 0) {
        accept_input(connection, received);
        connection_wake(connection);
    }
}

void connection_resume(struct connection *connection)
{
    connection->is_resting = false;
    connection_wake(connection);
}

/* Returns what recv did. */
static ssize_t read_socket(struct connection *connection, size_t most)
{
    static uint8_t received[READ_SIZE];
    const struct http_meter *meter = &connection->set->meter;
    ssize_t size = recv(connection->fd, received, MIN(most, sizeof(received)), 0);
    if (size > 0) {
        if (meter->charge != NULL) {
            meter->charge(meter->context, (size_t)size);
        }
        note_traffic(connection, (size_t)size);
        accept_input(connection, BYTES_OF(received, (size_t)size));
    }
    return size;
}

static void receive(struct connection *connection)
{
    const struct http_meter *meter = &connection->set->meter;
    size_t allowance = meter->allowance == NULL ? READ_SIZE : meter->allowance(meter->context);
    if (allowance == 0) {
        connection->is_resting = true;
        return;
    }
    ssize_t size = read_socket(connection, allowance);
    if (size == 0) {
        end_input(connection);
    } else if (size < 0 && errno != EAGAIN && errno != EINTR) {
        connection_close_now(connection);
    }
}

/* A server that refuses an upload often answers and resets. The answer is still in the kernel, and
 * on_closed finds it in `input`. */
static void close_broken(struct connection *connection)
{
    bool has_more = connection->set->is_client;
    while (has_more && connection->state == CONNECTION_OPEN &&
           connection->input.size < SALVAGED_SIZE_MAX) {
        has_more = read_socket(connection, READ_SIZE) > 0;
    }
    connection_close_now(connection);
}

/* Whether the socket still works. */
static bool send_from(struct connection *connection, struct buffer *buffer)
{
    ssize_t sent =
        buffer->size == 0 ? 0 : send(connection->fd, buffer->data, buffer->size, MSG_NOSIGNAL);
    if (sent < 0) {
        return errno == EAGAIN || errno == EINTR;
    }
    buffer_consume(buffer, (size_t)sent);
    note_traffic(connection, (size_t)sent);
    return true;
}

static bool encrypt_and_send(struct connection *connection)
{
    struct buffer *output = &connection->output;
    if (output->size > 0 && connection->encrypted.size < OUTPUT_LOW_MARK) {
        struct bytes plain = BYTES_OF(output->data, MIN(output->size, OUTPUT_LOW_MARK));
        if (!tls_encrypt(connection->tls, plain, &connection->encrypted)) {
            return false;
        }
        buffer_consume(output, plain.size);
    }
    if ((connection->state == CONNECTION_FLUSHING || connection->ends_output) &&
        output->size == 0) {
        tls_close(connection->tls, &connection->encrypted);
    }
    return send_from(connection, &connection->encrypted);
}

static void flush(struct connection *connection)
{
    size_t backlog = connection_backlog(connection);
    bool works = connection->tls == NULL ? send_from(connection, &connection->output)
                                         : encrypt_and_send(connection);
    if (!works) {
        close_broken(connection);
    } else if (backlog > OUTPUT_LOW_MARK && connection_backlog(connection) <= OUTPUT_LOW_MARK) {
        connection_wake(connection); /* a writer may be waiting */
    }
    if (works && connection->ends_output && connection_backlog(connection) == 0) {
        connection->ends_output = false;
        shutdown(connection->fd, SHUT_WR);
    }
}

static void carry_on_closing(struct connection *connection)
{
    buffer_free(&connection->input);
    if (connection->state == CONNECTION_FLUSHING && connection_backlog(connection) == 0) {
        connection->state = CONNECTION_LINGERING;
        shutdown(connection->fd, SHUT_WR);
        timer_start(connection->deadline, DISCARD_TIMEOUT_MS);
    }
    if (connection->state == CONNECTION_LINGERING && connection->input_ended) {
        connection_close_now(connection);
    }
}

static void free_if_empty(struct buffer *buffer)
{
    if (buffer->size == 0) {
        buffer_free(buffer);
    }
}

static void take_turn(void *context)
{
    struct connection *connection = context;
    task_cancel(&connection->turn);
    if (connection->state == CONNECTION_OPEN) {
        connection->protocol->advance(connection->session);
    }
    if (connection->state == CONNECTION_OPEN || connection->state == CONNECTION_FLUSHING) {
        flush(connection);
    }
    /* One that broke keeps its input for on_closed. */
    if (connection->state == CONNECTION_FLUSHING || connection->state == CONNECTION_LINGERING) {
        carry_on_closing(connection);
    }
    if (connection->is_idle) {
        free_if_empty(&connection->input);
        free_if_empty(&connection->output);
        free_if_empty(&connection->encrypted);
    }
    if (connection->state != CONNECTION_CLOSED) {
        watch(connection);
        place_in_crowd(connection);
        shed_memory(connection->set);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || (events & UV_PRIORITIZED) != 0) {
        close_broken(connection);
        return;
    }
    if ((events & UV_DISCONNECT) != 0) {
        connection->peer_closed = true;
    }
    if ((events & UV_READABLE) != 0) {
        receive(connection);
    }
    take_turn(connection);
}

static void on_deadline(void *context)
{
    struct connection *connection = context;
    if (connection->state == CONNECTION_OPEN) {
        connection->protocol->on_deadline(connection->session);
    } else {
        connection_close_now(connection);
    }
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

struct connection *connection_open(struct connection_set *set, int fd, const char *peer,
                                   struct tls_session *tls)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_IN_KERNEL_MAX);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);

    struct connection *connection = NEW(struct connection);
    connection->set = set;
    connection->member.connection = connection;
    connection->fd = fd;
    connection->tls = tls;
    if (tls != NULL && set->is_client) {
        tls_greet(tls, &connection->encrypted);
    }
    connection->deadline = timer_new(on_deadline, connection);
    text_store(connection->peer, sizeof(connection->peer), peer);
    uv_poll_init_socket(uv_default_loop(), &connection->poll, fd);
    connection->poll.data = connection;
    set->count++;
    connection_set_idle(connection, true);
    watch(connection);
    return connection;
}

void connection_wake(struct connection *connection)
{
    if (connection->state != CONNECTION_CLOSED) {
        task_defer(&connection->turn, take_turn, connection);
    }
}

void connection_set_deadline(struct connection *connection, uint64_t delay_ms)
{
    if (connection->state != CONNECTION_OPEN) {
        return;
    }
    if (delay_ms == 0) {
        timer_stop(connection->deadline);
    } else {
        timer_start(connection->deadline, delay_ms);
    }
}

void connection_set_idle(struct connection *connection, bool is_idle)
{
    if (connection->is_idle == is_idle || connection->state == CONNECTION_CLOSED) {
        return;
    }
    connection->is_idle = is_idle;
    place_in_crowd(connection);
}

void connection_end_output(struct connection *connection)
{
    connection->ends_output = true;
    connection_wake(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_OPEN) {
        connection_set_deadline(connection, connection->set->options.limits.idle_timeout_ms);
        connection_set_idle(connection, true);
        connection->state = CONNECTION_FLUSHING;
        connection_wake(connection);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    const struct connection_set *set = connection->set;
    connection->protocol->on_closed(connection->session);
    if (set->on_closed != NULL) {
        set->on_closed(set->options.context, connection); /* which may free the set */
    }
    tls_session_free(connection->tls);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    buffer_free(&connection->encrypted);
    free(connection);
}

void connection_close_now(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED) {
        return;
    }
    send_from(connection, &connection->encrypted); /* it may hold an alert that says why */
    if (connection->set->crowd != NULL) {
        crowd_place(connection->set->crowd, &connection->member, false, false, 0);
    }
    connection->is_idle = false;
    connection->state = CONNECTION_CLOSED;
    connection->set->count--;
    task_cancel(&connection->turn);
    timer_free(TAKE(connection->deadline));
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    close(connection->fd);
}

void connection_give_way(struct connection *connection)
{
    if (connection->is_idle && connection_backlog(connection) == 0) {
        connection_close_now(connection);
    } else {
        connection_reset(connection); /* so that no response which is cut short looks whole */
    }
}

void connection_reset(struct connection *connection)
{
    static const struct linger no_lingering = {.l_onoff = 1, .l_linger = 0};
    if (connection->state != CONNECTION_CLOSED) {
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &no_lingering, sizeof(no_lingering));
        connection_close_now(connection);
    }
}
