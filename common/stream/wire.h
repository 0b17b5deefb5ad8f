/* A link of bytes under a mux. There are two kinds: a descriptor, and a bus link (bus/link.h). */
#pragma once

#include "common/core/buffer.h"

struct wire_handler {
    void (*on_bytes)(void *context, struct bytes bytes);
    void (*on_writable)(void *context);
    /* The last callback. */
    void (*on_broken)(void *context, const struct error *err);
};

struct wire {
    /* Consumes what it can of `out` without blocking. If some is left, on_writable follows. */
    void (*write)(struct wire *wire, struct buffer *out);
    /* Frees the wire. No callback runs afterwards. */
    void (*close)(struct wire *wire);

    /* Set by the owner before the loop next runs. */
    const struct wire_handler *handler;
    void *context;
};

/* Takes a connected socket or a character device. The end of its input breaks the wire. */
struct wire *wire_from_descriptor(int fd);
