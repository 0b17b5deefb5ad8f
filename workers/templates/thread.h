/* Long work that reads best as a sequence, such as a build, runs on a thread of its own. That
 * thread may block. For whatever belongs to the loop, it has the loop do one thing, and waits. */
#pragma once

#include <stdatomic.h>

#include "common/core/loop.h"

/* As work_run. Once `stop`, which may be NULL, is true, the thread's waits fail with ERR_CANCELED.
 */
void thread_run(work_fn work, const atomic_bool *stop, done_fn done, void *context);

struct wait;

/* Runs on the loop, and leads to wait_end exactly once, at once or later. */
typedef void (*wait_fn)(struct wait *wait, void *context);

/* On such a thread. Gives the outcome that wait_end was given. */
bool thread_wait(wait_fn begin, void *context, struct error *err);

/* On such a thread: its `stop`. */
const atomic_bool *thread_stop_flag(void);

/* On the loop. The first is a done_fn, whose context is the wait. */
void wait_end(void *wait, const struct error *err);
void *wait_context(const struct wait *wait);
