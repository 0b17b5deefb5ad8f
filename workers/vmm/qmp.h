/* A client of QEMU's monitor. Commands are pipelined: none waits for the one before.
 *
 * A monitor that closes or talks nonsense just falls silent. Its process is then about to exit,
 * which says more, or will be killed at the deadline of its next call. */
#pragma once

#include <jansson.h>

#include "common/core/loop.h"

struct qmp;

struct qmp_handler {
    /* One of these two runs when every command sent so far has been answered: this one, with the
     * first refusal, if there was any. So no later refusal can be taken for the next call's. */
    void (*on_error)(void *context, const struct error *err);
    void (*on_idle)(void *context);
    /* `data` is borrowed, and may be NULL. */
    void (*on_event)(void *context, const char *name, const json_t *data);
};

/* Takes a connected socket, and borrows `handler`. */
struct qmp *qmp_new(int fd, const struct qmp_handler *handler, void *context);

/* Not from its own callbacks. */
void qmp_free(struct qmp *qmp);

/* Takes `arguments`, which may be NULL. */
void qmp_send(struct qmp *qmp, const char *command, json_t *arguments);

/* Gives QEMU a copy of `fd`, under `name`. */
bool qmp_send_descriptor(struct qmp *qmp, const char *name, int fd, struct error *err);

/* Has on_error run with a failure of our own, once QEMU has answered all that was sent. */
void qmp_fail(struct qmp *qmp, const struct error *err);
