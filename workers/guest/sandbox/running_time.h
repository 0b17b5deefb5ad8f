/* Time that leaves pauses out. Under QEMU the guest's own clock does so. Under Firecracker it runs
 * on, and so a pause has to be noticed. */
#pragma once

#include "common/core/loop.h"

/* From now on, a gap in which the agent did not run is taken for a pause. */
void running_time_watch(void);

uint64_t running_time_ms(void);

/* As the timers of loop.h, on this time. */
struct running_timer;
struct running_timer *running_timer_new(task_fn fire, void *context);
void running_timer_start(struct running_timer *timer, uint64_t delay_ms);
void running_timer_stop(struct running_timer *timer);
void running_timer_free(struct running_timer *timer);
