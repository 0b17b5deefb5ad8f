#include "interrupt.h"

#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

static const int signal_numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};

static struct {
    uv_signal_t watchers[COUNT_OF(signal_numbers)];
    bool (*divert)(void *context, int number);
    void *context;
    int last_signal;
    bool pending;
} interrupts;

static void on_signal(uv_signal_t *watcher, int number)
{
    if (interrupts.divert == NULL || !interrupts.divert(interrupts.context, number)) {
        interrupts.last_signal = number;
        interrupts.pending = true;
    }
}

static bool is_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void interrupt_catch(void)
{
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        uv_signal_t *watcher = &interrupts.watchers[i];
        if (watcher->loop == NULL && !(signal_numbers[i] == SIGHUP && is_under_nohup())) {
            uv_signal_init(uv_default_loop(), watcher);
            uv_signal_start(watcher, on_signal, signal_numbers[i]);
        }
    }
}

void interrupt_divert(bool (*divert)(void *context, int number), void *context)
{
    interrupts.divert = divert;
    interrupts.context = context;
}

int interrupt_signal(void)
{
    return interrupts.last_signal;
}

bool interrupt_check(struct error *err)
{
    return !interrupts.pending || error_set(err, ERR_CANCELED, "interrupted");
}

void interrupt_dismiss(void)
{
    interrupts.pending = false;
}

struct wait {
    const bool *done;
    bool grace_started;
    bool grace_over;
};

/* A turn of the loop runs timers and tasks, and would then sleep even if one had ended the wait. */
static void on_about_to_sleep(uv_prepare_t *handle)
{
    const struct wait *wait = handle->data;
    if (*wait->done || wait->grace_over) {
        uv_stop(handle->loop);
    }
}

static void raise_flag(void *flag)
{
    *(bool *)flag = true;
}

bool wait_until(const bool *done, uint64_t grace_ms, struct error *err)
{
    static uv_prepare_t before_sleep;
    if (before_sleep.loop == NULL) {
        uv_prepare_init(uv_default_loop(), &before_sleep);
    }
    struct wait wait = {.done = done};
    struct timer *grace = timer_new(raise_flag, &wait.grace_over);
    before_sleep.data = &wait;
    uv_prepare_start(&before_sleep, on_about_to_sleep);
    while (!*done && !wait.grace_over) {
        if (interrupts.pending && !wait.grace_started) {
            wait.grace_started = true;
            timer_start(grace, grace_ms);
        }
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    uv_prepare_stop(&before_sleep);
    before_sleep.data = NULL;
    timer_free(grace);
    return *done || interrupt_check(err);
}

bool wait_for(uint64_t delay_ms, struct error *err)
{
    bool elapsed = false;
    struct timer *timer = timer_new(raise_flag, &elapsed);
    uv_update_time(uv_default_loop());
    timer_start(timer, delay_ms);
    bool waited = wait_until(&elapsed, 0, err);
    timer_free(timer);
    return waited;
}
