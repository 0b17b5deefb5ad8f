/* Work on snapshots can hold a thread for minutes, so it gets only part of the thread pool, and a
 * start never queues behind it. */
#pragma once

#include "common/core/loop.h"

enum lane {
    LANE_FOREGROUND, /* a client waits for it */
    LANE_BACKGROUND,
    LANE_REMOVAL, /* freeing blocks is slow on some disks */
    LANE_COUNT,
};

/* As work_run, once the lane has room. */
void lane_run(enum lane lane, work_fn work, done_fn done, void *context);
