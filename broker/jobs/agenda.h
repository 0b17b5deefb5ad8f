/* Things that are due for jobs at a later time, kept in a sorted set in Redis. */
#pragma once

#include "common/core/map.h"
#include "job.h"

struct agenda {
    const char *key;
    size_t at_once;
    /* `job` is borrowed, and NULL if it is gone. This leads to one agenda_settle, now or later. */
    void (*handle)(const char *id, struct job *job);

    /* For agenda.c. */
    struct map in_hand;
    bool is_reading;
    bool has_backlog;
};

void agenda_start(struct agenda *agenda);

/* Replaces any earlier time for that job. */
void agenda_add(const struct agenda *agenda, const char *id, uint64_t due_at);

/* Ends the handling. It comes up again at `again_at`, unless that is 0. */
void agenda_settle(struct agenda *agenda, const char *id, uint64_t again_at);
