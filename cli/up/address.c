#include "address.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    HOST_TEXT_MAX = 64,
};

static bool resolve(const char *flag, const char *text, struct addrinfo **found, struct error *err)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (colon == NULL || colon == text || !text_to_number(colon + 1, UINT16_MAX, &port)) {
        return error_invalid(err, flag, "--%s takes HOST:PORT, not `%s`", flag, text);
    }
    size_t bracket = text[0] == '[' && colon[-1] == ']' ? 1 : 0;
    AUTO_FREE char *host = text_of_bytes(BYTES_OF(text + bracket, colon - text - 2 * bracket));

    /* "localhost" has two addresses, and every client tries the IPv4 one. */
    struct addrinfo hints = {
        .ai_family = bracket ? AF_INET6 : AF_INET,
        .ai_socktype = SOCK_STREAM,
        .ai_flags = AI_NUMERICSERV,
    };
    int failure = getaddrinfo(host, colon + 1, &hints, found);
    if (failure != 0) {
        return error_invalid(err, flag, "cannot listen on %s: %s", text, gai_strerror(failure));
    }
    return true;
}

static bool describe(const struct sockaddr *place, socklen_t size, struct address *address,
                     struct error *err)
{
    char host[HOST_TEXT_MAX];
    char *port = address->port;
    if (getnameinfo(place, size, host, sizeof(host), port, sizeof(address->port),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return error_set(err, ERR_INTERNAL, "cannot tell which address was bound");
    }
    if (place->sa_family == AF_INET6) {
        snprintf(address->listen, sizeof(address->listen), "[%s]:%s", host, port);
        snprintf(address->url, sizeof(address->url), "http://[%s]:%s",
                 text_equal(host, "::") ? "::1" : host, port);
    } else {
        snprintf(address->listen, sizeof(address->listen), "%s:%s", host, port);
        snprintf(address->url, sizeof(address->url), "http://%s:%s",
                 text_equal(host, "0.0.0.0") ? "127.0.0.1" : host, port);
    }
    return true;
}

bool address_parse(const char *text, struct address *address, struct error *err)
{
    struct addrinfo *found = NULL;
    if (!resolve("listen", text, &found, err) || found == NULL) {
        return false;
    }
    address->reservation = -1;
    bool described = describe(found->ai_addr, found->ai_addrlen, address, err);
    freeaddrinfo(found);
    return described;
}

bool address_reserve(const char *flag, const char *text, struct address *address, struct error *err)
{
    struct addrinfo *found = NULL;
    if (!resolve(flag, text, &found, err) || found == NULL) {
        return false;
    }
    const int on = 1;
    AUTO_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
                 bind(fd, found->ai_addr, found->ai_addrlen) == 0;
    int cause = errno;
    freeaddrinfo(found);

    if (!bound && cause == EADDRINUSE) {
        return error_set(err, ERR_CONFLICT,
                         "the address %s is already in use: stop what listens there, or choose "
                         "another with --%s",
                         text, flag);
    }
    if (!bound) {
        return error_system(err, cause, "cannot listen on %s", text);
    }
    struct sockaddr_storage place = {0};
    socklen_t size = sizeof(place);
    getsockname(fd, (struct sockaddr *)&place, &size);
    if (!describe((struct sockaddr *)&place, size, address, err)) {
        return false;
    }
    address->reservation = descriptor_take(&fd);
    return true;
}
