/* Readiness of a socket, which stays its owner's to close. */
#pragma once

enum {
    WATCH_READ = 1,
    WATCH_WRITE = 2,
};

/* A socket that has failed counts as ready for all that was asked, so the next call finds out. */
typedef void (*ready_fn)(void *context, int events);

struct watch;

/* It begins with no events. */
struct watch *watch_new(int fd, ready_fn ready, void *context);
void watch_set(struct watch *watch, int events);

/* Takes NULL. Call it before closing the socket, from any callback. */
void watch_free(struct watch *watch);

/* Closes the socket, unless it is -1, so that its peer sees an error and nothing more is sent. */
void socket_reset(int fd);

void socket_send_promptly(int fd);
