/* Messages over a Unix stream socket, each with a few descriptors.
 *
 *   size: 4 | descriptors: 4 | the encoded message: size      (little-endian)
 *
 * The descriptors travel with a message's first byte. */
#pragma once

#include "common/core/message.h"

enum {
    COURIER_DESCRIPTORS_MAX = 4,
    COURIER_MESSAGE_MAX = 16 * MIB,
};

struct parcel {
    struct bytes encoded;
    int fds[COURIER_DESCRIPTORS_MAX]; /* those not taken with descriptor_take are closed */
    size_t fd_count;
};

struct courier_handler {
    void (*on_parcel)(void *context, struct parcel *parcel);
    /* The last callback. Call courier_close. */
    void (*on_broken)(void *context, const struct error *err);
};

struct courier;

/* Takes a connected socket. */
struct courier *courier_new(int fd, const struct courier_handler *handler, void *context);

/* Connects at once, or fails: with ERR_NO_PATH if nothing listens there. */
struct courier *courier_dial(const char *path, const struct courier_handler *handler, void *context,
                             struct error *err);

/* A listening socket that only this user may dial, in place of any at `path`; or -1. */
int courier_listen(const char *path, struct error *err);

/* Queues the message, and takes the descriptors. The sender bounds how many are unanswered. */
void courier_send(struct courier *courier, const struct message_type *type, const void *message,
                  const int *fds, size_t fd_count);

/* Takes NULL, and may be called from either callback. None runs afterwards. */
void courier_close(struct courier *courier);
