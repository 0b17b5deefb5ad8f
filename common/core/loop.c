#include "loop.h"

#include <uv.h>

#include "memory.h"

enum {
    /* So that tasks which queue themselves again cannot starve I/O. */
    TASKS_PER_TURN = 256,
};

struct timer {
    uv_timer_t handle;
    task_fn fire;
    void *context;
};

static void on_timer(uv_timer_t *handle)
{
    struct timer *timer = handle->data;
    timer->fire(timer->context);
}

static void on_timer_closed(uv_handle_t *handle)
{
    free(handle->data);
}

struct timer *timer_new(task_fn fire, void *context)
{
    struct timer *timer = NEW(struct timer);
    uv_timer_init(uv_default_loop(), &timer->handle);
    timer->handle.data = timer;
    timer->fire = fire;
    timer->context = context;
    return timer;
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
    uv_timer_start(&timer->handle, on_timer, delay_ms, 0);
}

void timer_repeat(struct timer *timer, uint64_t interval_ms)
{
    uv_timer_start(&timer->handle, on_timer, interval_ms, interval_ms);
}

void timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

void timer_free(struct timer *timer)
{
    if (timer != NULL) {
        uv_close((uv_handle_t *)&timer->handle, on_timer_closed);
    }
}

static TAILQ_HEAD(, task) tasks = TAILQ_HEAD_INITIALIZER(tasks);
static uv_idle_t task_runner;

static void run_tasks(uv_idle_t *handle)
{
    for (int turn = 0; turn < TASKS_PER_TURN && !TAILQ_EMPTY(&tasks); turn++) {
        struct task *task = TAILQ_FIRST(&tasks);
        task_cancel(task);
        task->run(task->context);
    }
    if (TAILQ_EMPTY(&tasks)) {
        uv_idle_stop(handle);
    }
}

void task_defer(struct task *task, task_fn run, void *context)
{
    if (task->queued) {
        return;
    }
    *task = (struct task){.run = run, .context = context, .queued = true};
    TAILQ_INSERT_TAIL(&tasks, task, link);
    if (task_runner.loop == NULL) {
        uv_idle_init(uv_default_loop(), &task_runner);
    }
    uv_idle_start(&task_runner, run_tasks);
}

void task_cancel(struct task *task)
{
    if (task->queued) {
        TAILQ_REMOVE(&tasks, task, link);
        task->queued = false;
    }
}

struct work {
    uv_work_t request;
    work_fn run;
    done_fn done;
    void *context;
    bool succeeded;
    struct error err;
};

static void on_work(uv_work_t *request)
{
    struct work *work = request->data;
    work->succeeded = work->run(work->context, &work->err);
}

static void on_work_done(uv_work_t *request, int status)
{
    AUTO_FREE struct work *work = request->data;
    work->done(work->context, work->succeeded ? NULL : &work->err);
}

void work_run(work_fn work, done_fn done, void *context)
{
    struct work *queued = NEW(struct work);
    queued->request.data = queued;
    queued->run = work;
    queued->done = done;
    queued->context = context;
    uv_queue_work(uv_default_loop(), &queued->request, on_work, on_work_done);
}
