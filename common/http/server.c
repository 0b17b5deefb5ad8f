/* The listening socket: it accepts connections, bounds their number and gives each a protocol. */
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "either.h"

enum {
    HEAD_TIMEOUT_MS = 30000,
    BODY_TIMEOUT_MS = 120000,
    /* Clients and load balancers keep a connection for up to 600 s, and should close it first. */
    IDLE_TIMEOUT_MS = 620000,
    CONNECTIONS_MAX = 16384,
    HELD_SIZE_MAX = 1024 * MIB,
    SCARCE_SHARE = 4,
    ACCEPTS_PER_TURN = 64,
    ACCEPT_RETRY_MS = 100,
};

struct http_server {
    struct connection_set connections;
    struct crowd crowd;
    int fd;
    uv_poll_t poll;
    struct timer *retry;
};

static void make_room(struct connection_set *set)
{
    struct connection *chosen =
        crowd_choose_for_room(set->crowd, set->options.limits.max_connections);
    if (chosen != NULL) {
        connection_give_way(chosen);
    }
}

static void admit(struct connection_set *set, int fd, const struct sockaddr *address)
{
    size_t max_connections = set->options.limits.max_connections;
    if (set->count >= max_connections) {
        make_room(set);
    }
    char peer[INET6_ADDRSTRLEN] = "";
    uv_ip_name(address, peer, sizeof(peer));
    const char *mapped = strchr(peer, '.') == NULL ? NULL : text_after(peer, "::ffff:");

    struct tls_session *tls = set->identity == NULL ? NULL : tls_session_new(set->identity);
    struct connection *connection = connection_open(set, fd, mapped != NULL ? mapped : peer, tls);
    connection->over_limit = set->count > max_connections;
    http_serve_either(connection);
}

static void on_acceptable(uv_poll_t *poll, int status, int events)
{
    struct http_server *server = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct sockaddr_storage storage;
        struct sockaddr *address = (struct sockaddr *)&storage;
        socklen_t size = sizeof(storage);
        int fd = accept4(server->fd, address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(&server->connections, fd, address);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            log_warn("cannot accept a connection: %s", strerror(errno));
            make_room(&server->connections);
            uv_poll_stop(poll);
            timer_start(server->retry, ACCEPT_RETRY_MS);
            return;
        }
    }
}

static void start_accepting(void *context)
{
    struct http_server *server = context;
    uv_poll_start(&server->poll, UV_READABLE, on_acceptable);
}

static struct addrinfo *resolve(const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    uint64_t port = 0;
    if (colon == NULL || colon == address || !text_to_number(colon + 1, UINT16_MAX, &port)) {
        error_set(err, ERR_INVALID, "it is not HOST:PORT, with a port up to %d", UINT16_MAX);
        return NULL;
    }
    struct bytes name = BYTES_OF(address, (size_t)(colon - address));
    if (address[0] == '[' && colon[-1] == ']') {
        name = BYTES_OF(name.data + 1, name.size - strlen("[]"));
    }
    AUTO_FREE char *host = text_of_bytes(name);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(host, colon + 1, &hints, &found);
    if (status != 0) {
        error_set(err, ERR_INVALID, "cannot resolve %s: %s", host, gai_strerror(status));
        return NULL;
    }
    return found;
}

/* Of a name's addresses, every client tries the IPv4 one. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *addresses)
{
    for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next) {
        if (address->ai_family == AF_INET) {
            return address;
        }
    }
    return addresses;
}

static int listen_at(const struct addrinfo *address, struct error *err)
{
    static const int enabled = 1;
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof(enabled)) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
        return descriptor_take(&fd);
    }
    if (errno == EADDRINUSE) {
        error_set(err, ERR_CONFLICT, "the port is already in use by another program");
    } else {
        error_system(err, errno, "cannot bind");
    }
    return -1;
}

static int open_listener(const char *address, struct error *err)
{
    struct addrinfo *found = resolve(address, err);
    int fd = -1;
    if (found != NULL) {
        fd = listen_at(prefer_ipv4(found), err);
        freeaddrinfo(found);
    }
    if (fd < 0) {
        error_wrap(err, "cannot listen on %s", address);
    }
    return fd;
}

/* Raises the limit on descriptors, and leaves a quarter of them for the rest of the process. */
static size_t affordable_connections(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    rlim_t descriptors = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
    return MIN(CONNECTIONS_MAX, descriptors - descriptors / 4);
}

static struct http_limits with_defaults(struct http_limits given)
{
    return (struct http_limits){
        .head_timeout_ms = given.head_timeout_ms != 0 ? given.head_timeout_ms : HEAD_TIMEOUT_MS,
        .body_timeout_ms = given.body_timeout_ms != 0 ? given.body_timeout_ms : BODY_TIMEOUT_MS,
        .idle_timeout_ms = given.idle_timeout_ms != 0 ? given.idle_timeout_ms : IDLE_TIMEOUT_MS,
        .max_connections =
            given.max_connections != 0 ? given.max_connections : affordable_connections(),
        .max_held = given.max_held != 0 ? given.max_held : HELD_SIZE_MAX,
    };
}

static bool open_identity(const struct http_server_options *options, struct tls_identity **identity,
                          struct error *err)
{
    if (text_is_empty(options->tls_certificate) != text_is_empty(options->tls_key)) {
        return error_set(err, ERR_INVALID, "HTTPS needs both a TLS certificate and its key");
    }
    if (text_is_empty(options->tls_certificate)) {
        return true;
    }
    *identity = tls_identity_open(options->tls_certificate, options->tls_key, err);
    return *identity != NULL;
}

struct http_server *http_server_open(const struct http_server_options *options, struct error *err)
{
    AUTO_CLOSE int fd = open_listener(options->listen, err);
    struct tls_identity *identity = NULL;
    if (fd < 0 || !open_identity(options, &identity, err)) {
        return NULL;
    }
    struct http_server *server = NEW(struct http_server);
    server->connections.identity = identity;
    server->connections.options = *options;
    server->connections.options.limits = with_defaults(options->limits);
    server->connections.crowd = &server->crowd;
    crowd_init(&server->crowd);
    server->fd = descriptor_take(&fd);
    server->retry = timer_new(start_accepting, server);
    uv_poll_init_socket(uv_default_loop(), &server->poll, server->fd);
    server->poll.data = server;
    start_accepting(server);
    return server;
}

size_t http_server_scarce_room(const struct http_server *server)
{
    size_t most = server->connections.options.limits.max_connections;
    size_t at_work = server->connections.count - crowd_dispensable(&server->crowd);
    size_t room = most - MIN(at_work, most);
    return room < most / SCARCE_SHARE ? room : SIZE_MAX;
}

uint16_t http_server_port(const struct http_server *server)
{
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } address = {.ipv6 = {0}};
    socklen_t size = sizeof(address);
    getsockname(server->fd, &address.any, &size);
    return ntohs(address.any.sa_family == AF_INET6 ? address.ipv6.sin6_port
                                                   : address.ipv4.sin_port);
}
