/* Which of a server's connections gives way when it is short of connections or of memory. Pure.
 *
 * Each line has at its front the connection that has gone longest without progress. Only a good
 * many bytes count as that, so to dribble is no better than to be silent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct connection;

enum crowd_line {
    LINE_IDLE,    /* serves no request */
    LINE_SLOW,    /* a request waits for its client to send or to read */
    LINE_HOLDING, /* has buffers that no request accounts for */
    LINE_COUNT,
};

/* A connection's place. Starts zeroed, but for `connection`. */
struct crowd_member {
    struct connection *connection;
    bool stands_in[LINE_COUNT];
    TAILQ_ENTRY(crowd_member) links[LINE_COUNT];
    size_t held;
    size_t moved; /* since its last progress */
};

struct crowd {
    TAILQ_HEAD(, crowd_member) lines[LINE_COUNT];
    size_t lengths[LINE_COUNT];
    size_t held;
};

void crowd_init(struct crowd *crowd);

/* A member keeps its place in a line that it stays in. With false, false and 0 it leaves. */
void crowd_place(struct crowd *crowd, struct crowd_member *member, bool is_idle, bool is_slow,
                 size_t held);

/* Bytes were sent or received. */
void crowd_note_traffic(struct crowd *crowd, struct crowd_member *member, size_t size);

/* How many connections could give way to new ones. */
size_t crowd_dispensable(const struct crowd *crowd);

/* The one to close for a new connection, or NULL if all are at work. */
struct connection *crowd_choose_for_room(const struct crowd *crowd, size_t max_connections);

/* The one to close for its memory, or NULL if they hold no more than `max_held`. One alone may. */
struct connection *crowd_choose_for_memory(const struct crowd *crowd, size_t max_held);
