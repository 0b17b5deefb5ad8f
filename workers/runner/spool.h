/* A job's archive while it is made, in a file of the state directory. Bytes are added at once and
 * written on the thread pool. A restarted worker finds the output that it had got so far. */
#pragma once

#include "common/core/buffer.h"
#include "common/core/loop.h"

/* Starts zeroed but for the first three fields. */
struct spool {
    char *path;
    /* After spool_open, and whenever all that was added has been written. A failure is final. */
    done_fn on_idle;
    void *context;

    uint64_t size;          /* of all that was added */
    uint64_t output_offset; /* where the output that spool_open found ends */
    bool is_busy;           /* it cannot be closed now */
    int fd;
    struct buffer pending;
    struct buffer writing;
};

void spool_open(struct spool *spool);

/* Returns false when much is waiting: stop the source until on_idle. */
bool spool_add(struct spool *spool, struct bytes bytes);

/* Removes the file too. */
void spool_close(struct spool *spool);
