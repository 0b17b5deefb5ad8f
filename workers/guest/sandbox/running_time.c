/* The worker could say how long a pause was, but only after the timers had expired. */
#include "running_time.h"

#include "common/core/clock.h"
#include "common/core/memory.h"

enum {
    LOOK_INTERVAL_MS = 250,
    /* A shorter gap may be only a busy guest. */
    PAUSE_MIN_MS = 2 * LOOK_INTERVAL_MS,
};

struct running_timer {
    struct timer *timer;
    uint64_t due_ms;
    task_fn fire;
    void *context;
};

static struct timer *watch;
static uint64_t last_look_ms;
static uint64_t paused_ms;

uint64_t running_time_ms(void)
{
    uint64_t now = clock_steady_ms();
    if (watch != NULL && now - last_look_ms > PAUSE_MIN_MS) {
        paused_ms += now - last_look_ms - LOOK_INTERVAL_MS;
    }
    last_look_ms = now;
    return now - paused_ms;
}

static void look(void *context)
{
    running_time_ms();
}

void running_time_watch(void)
{
    look(NULL);
    watch = timer_new(look, NULL);
    timer_repeat(watch, LOOK_INTERVAL_MS);
}

static void on_timer(void *context)
{
    struct running_timer *timer = context;
    uint64_t now = running_time_ms();
    if (now < timer->due_ms) {
        timer_start(timer->timer, timer->due_ms - now);
    } else {
        timer->fire(timer->context);
    }
}

struct running_timer *running_timer_new(task_fn fire, void *context)
{
    struct running_timer *timer = NEW(struct running_timer);
    timer->timer = timer_new(on_timer, timer);
    timer->fire = fire;
    timer->context = context;
    return timer;
}

void running_timer_start(struct running_timer *timer, uint64_t delay_ms)
{
    timer->due_ms = running_time_ms() + delay_ms;
    timer_start(timer->timer, delay_ms);
}

void running_timer_stop(struct running_timer *timer)
{
    timer_stop(timer->timer);
}

void running_timer_free(struct running_timer *timer)
{
    if (timer != NULL) {
        timer_free(timer->timer);
        free(timer);
    }
}
