/* An HTTP server on loopback that gives set answers in turn, for what no real one does on demand.
 * Each answer is sent as it is written, on a connection of its own, which is then closed. */
#pragma once

#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "unit.h"

/* A head, after which the body lasts until the connection closes. */
#define CANNED(status, headers) "HTTP/1.1 " #status " X\r\nConnection: close\r\n" headers "\r\n"

/* In place of an answer: it closes the connection unread. */
#define CANNED_HANG_UP ""

enum {
    CANNED_ANSWERS_MAX = 16,
    CANNED_READ_SIZE = 64 * 1024,
};

static struct {
    int listener;
    char host[sizeof("127.0.0.1:65535")];
    const char *const *answers;
    struct buffer requests[CANNED_ANSWERS_MAX];
    uint64_t times_ms[CANNED_ANSWERS_MAX];
    atomic_size_t count;
    pthread_t thread;
} canned;

static inline bool canned_is_whole(struct buffer *request)
{
    const char *head = buffer_text(request);
    const char *end = strstr(head, "\r\n\r\n");
    const char *length = strcasestr(head, "Content-Length:");
    size_t body_size = length == NULL ? 0 : strtoul(strchr(length, ':') + 1, NULL, 10);
    return end != NULL && request->size >= (size_t)(end - head) + strlen("\r\n\r\n") + body_size;
}

static inline void *canned_serve(void *unused)
{
    for (size_t i = 0; canned.answers[i] != NULL; i++) {
        AUTO_CLOSE int peer = accept4(canned.listener, NULL, NULL, SOCK_CLOEXEC);
        if (peer < 0) {
            return NULL;
        }
        struct buffer *request = &canned.requests[i];
        ssize_t size = text_equal(canned.answers[i], CANNED_HANG_UP) ? 0 : 1;
        while (size > 0 && !canned_is_whole(request)) {
            size = read(peer, buffer_reserve(request, CANNED_READ_SIZE), CANNED_READ_SIZE);
            request->size += size > 0 ? (size_t)size : 0;
        }
        canned.times_ms[i] = clock_steady_ms();
        canned.count++;
        send(peer, canned.answers[i], strlen(canned.answers[i]), MSG_NOSIGNAL);
    }
    shutdown(canned.listener, SHUT_RDWR); /* so that one request too many fails at once */
    return NULL;
}

/* Sets canned.host. */
static inline void canned_listen(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    canned.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(canned.listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(canned.listener, CANNED_ANSWERS_MAX), 0);
    assert_int_equal(getsockname(canned.listener, (struct sockaddr *)&address, &size), 0);
    AUTO_FREE char *host = text_format("127.0.0.1:%u", ntohs(address.sin_port));
    text_store(canned.host, sizeof(canned.host), host);
}

/* Borrows `answers`, which end in NULL. */
static inline void canned_start(const char *const *answers)
{
    for (size_t i = 0; i < CANNED_ANSWERS_MAX; i++) {
        buffer_free(&canned.requests[i]);
    }
    canned.answers = answers;
    canned.count = 0;
    assert_int_equal(pthread_create(&canned.thread, NULL, canned_serve, NULL), 0);
}

/* Returns how many requests came. They can then be read. */
static inline size_t canned_stop(void)
{
    shutdown(canned.listener, SHUT_RDWR);
    pthread_join(canned.thread, NULL);
    close(canned.listener);
    return canned.count;
}

static inline const char *canned_request(size_t index)
{
    return buffer_text(&canned.requests[index]);
}
