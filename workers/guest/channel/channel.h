/* The link to the worker: a mux over a virtio serial port, or over vsock. */
#pragma once

#include "common/core/loop.h"

/* From now on, serves whichever worker is at the other end. */
bool channel_serve(struct error *err);

/* Takes a link to a worker, in place of any earlier one. `on_lost` may be NULL. */
void channel_take(int link, task_fn on_lost);
