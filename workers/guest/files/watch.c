#include "watch.h"

#include <uv.h>

#include "common/core/memory.h"
#include "notifier.h"
#include "path.h"

enum {
    /* After a batch, changes gather for this long. A busy writer then costs a few collections, in
     * which the kernel has merged its repeats, instead of one for each write. */
    REST_MS = 10,
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    task_fn done;
    void *context;
};

TAILQ_HEAD(waiters, waiter);

struct watch {
    char *path;
    struct watch_request *request;
    const struct watch_handler *handler;
    void *context;
    struct notifier *notifier;
    uv_poll_t poll;
    struct timer *rest;
    struct outbox events;
    struct waiters waiting; /* for the next collection */
    struct waiters covered; /* by the one under way */
    bool busy;              /* on the pool, or delivering what came from there */
    bool paused;
    bool stopped;
};

static size_t watch_count;

static void settle(struct watch *watch);

static void wake(struct waiters *waiters)
{
    struct waiter *waiter = TAILQ_FIRST(waiters);
    TAILQ_INIT(waiters);
    while (waiter != NULL) {
        AUTO_FREE struct waiter *woken = waiter;
        waiter = TAILQ_NEXT(waiter, link);
        woken->done(woken->context);
    }
}

/* Closing an inotify descriptor waits for the kernel's readers, so it too goes to the pool. */
static bool close_notifier(void *context, struct error *err)
{
    struct watch *watch = context;
    notifier_close(watch->notifier);
    return true;
}

static void on_notifier_closed(void *context, const struct error *err)
{
    struct watch *watch = context;
    wake(&watch->waiting);
    outbox_free(&watch->events);
    free(watch->request);
    free(watch->path);
    free(watch);
}

static void on_poll_closed(uv_handle_t *handle)
{
    work_run(close_notifier, on_notifier_closed, handle->data);
}

static void dismantle(struct watch *watch)
{
    timer_free(watch->rest);
    if (watch->notifier == NULL) {
        work_run(close_notifier, on_notifier_closed, watch);
    } else {
        uv_close((uv_handle_t *)&watch->poll, on_poll_closed);
    }
}

static bool collect(void *context, struct error *err)
{
    struct watch *watch = context;
    notifier_collect(watch->notifier, &watch->events);
    return true;
}

static void on_collected(void *context, const struct error *err)
{
    struct watch *watch = context;
    struct part part;
    while (!watch->stopped && outbox_take(&watch->events, &part)) {
        struct error unfit;
        AUTO_FREE struct file_event *event = MESSAGE_DECODE(file_event, part.bytes, &unfit);
        if (event != NULL) {
            watch->handler->on_event(watch->context, event);
        }
    }
    outbox_free(&watch->events);
    wake(&watch->covered);
    settle(watch);
}

static void begin_collecting(struct watch *watch)
{
    watch->busy = true;
    uv_poll_stop(&watch->poll);
    timer_stop(watch->rest);
    TAILQ_CONCAT(&watch->covered, &watch->waiting, link);
    work_run(collect, on_collected, watch);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    begin_collecting(poll->data);
}

static void listen_again(void *context)
{
    struct watch *watch = context;
    if (watch->paused) {
        uv_poll_stop(&watch->poll);
    } else {
        uv_poll_start(&watch->poll, UV_READABLE, on_readable);
    }
}

static void settle(struct watch *watch)
{
    watch->busy = false;
    if (watch->stopped) {
        dismantle(watch);
    } else if (watch->notifier == NULL) {
        return;
    } else if (!TAILQ_EMPTY(&watch->waiting)) {
        begin_collecting(watch);
    } else {
        timer_start(watch->rest, REST_MS);
    }
}

static bool arm(void *context, struct error *err)
{
    struct watch *watch = context;
    watch->notifier = notifier_open(watch->path, watch->request, err);
    return watch->notifier != NULL;
}

static void on_armed(void *context, const struct error *err)
{
    struct watch *watch = context;
    if (err == NULL) {
        uv_poll_init(uv_default_loop(), &watch->poll, notifier_descriptor(watch->notifier));
        watch->poll.data = watch;
    }
    if (!watch->stopped) {
        watch->handler->on_armed(watch->context, err);
    }
    settle(watch);
}

struct watch *watch_start(const struct watch_request *request, const struct watch_handler *handler,
                          void *context, struct error *err)
{
    if (watch_count == WATCHES_MAX) {
        error_set(err, ERR_QUOTA, "the sandbox already has %d file watches", WATCHES_MAX);
        return NULL;
    }
    struct user user;
    char *path = path_of_place(&request->folder, &user, err);
    if (path == NULL) {
        return NULL;
    }
    struct watch *watch = NEW(struct watch);
    watch->path = path;
    watch->request = MESSAGE_COPY(watch_request, request);
    watch->handler = handler;
    watch->context = context;
    watch->rest = timer_new(listen_again, watch);
    TAILQ_INIT(&watch->waiting);
    TAILQ_INIT(&watch->covered);
    watch->busy = true;
    watch_count++;
    work_run(arm, on_armed, watch);
    return watch;
}

const char *watch_path(const struct watch *watch)
{
    return watch->path;
}

void watch_set_paused(struct watch *watch, bool paused)
{
    watch->paused = paused;
    if (!watch->busy) {
        listen_again(watch);
    }
}

void watch_catch_up(struct watch *watch, task_fn done, void *context)
{
    struct waiter *waiter = NEW(struct waiter);
    waiter->done = done;
    waiter->context = context;
    TAILQ_INSERT_TAIL(&watch->waiting, waiter, link);
    if (!watch->busy) {
        begin_collecting(watch);
    }
}

void watch_stop(struct watch *watch)
{
    if (watch == NULL) {
        return;
    }
    watch->stopped = true;
    watch_count--;
    if (!watch->busy) {
        dismantle(watch);
    }
}
