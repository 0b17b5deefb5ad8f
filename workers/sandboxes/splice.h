/* Joins a gateway's stream to a guest's. Parts pass both ways unread, each end's back-pressure
 * reaches the other, and a close passes through with its error or its lack of one. */
#pragma once

#include "common/core/loop.h"
#include "common/stream/stream.h"

/* The splices of one sandbox. */
struct splices {
    TAILQ_HEAD(, splice) all;
    size_t count;
    size_t uses;    /* those that are not passive */
    task_fn on_use; /* one of those has begun or ended */
    void *context;
};

void splices_init(struct splices *splices, task_fn on_use, void *context);

/* Takes both streams. */
void splices_add(struct splices *splices, struct stream *gateway, struct stream *guest,
                 const struct stream_opening *opening);

/* Called at intervals while the guest runs. Ends those that it has left too long unanswered. */
void splices_tick(struct splices *splices);

void splices_end_all(struct splices *splices, const struct error *why);

/* Ends those whose opening had end_on_pause. */
void splices_end_for_pause(struct splices *splices, const struct error *why);
