/* Timers, deferred calls and the thread pool. A process has one loop, uv_default_loop(), and every
 * callback runs on it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "error.h"
#include "list.h"

typedef void (*task_fn)(void *context);

/* How an asynchronous call with no result completes. */
typedef void (*done_fn)(void *context, const struct error *err);

struct timer;

/* It begins stopped. */
struct timer *timer_new(task_fn fire, void *context);

/* Fires once, after `delay_ms`, in place of any earlier start. */
void timer_start(struct timer *timer, uint64_t delay_ms);
void timer_repeat(struct timer *timer, uint64_t interval_ms);
void timer_stop(struct timer *timer);

/* It never fires again. Takes NULL, and may be called from the timer's own callback. */
void timer_free(struct timer *timer);

/* A call for the moment when the current callback has returned. It lives in its owner's struct,
 * zeroed at first, and the owner cancels it before freeing that. */
struct task {
    TAILQ_ENTRY(task) link;
    task_fn run;
    void *context;
    bool queued;
};

/* Does nothing if the task is already queued. */
void task_defer(struct task *task, task_fn run, void *context);
void task_cancel(struct task *task);

/* Runs `work` on the thread pool, then `done` on the loop. */
typedef bool (*work_fn)(void *context, struct error *err);
void work_run(work_fn work, done_fn done, void *context);
