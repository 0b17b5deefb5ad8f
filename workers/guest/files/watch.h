/* Runs a notifier on the thread pool, and hands its events to the loop. */
#pragma once

#include "common/core/loop.h"
#include "outbox.h"

enum {
    /* Each takes one of the kernel's 128 inotify instances for root. */
    WATCHES_MAX = 96,
};

struct watch;

struct watch_handler {
    /* Comes first. After a failure nothing follows: call watch_stop. */
    done_fn on_armed;
    void (*on_event)(void *context, const struct file_event *event);
};

/* Copies `request`. `handler` is borrowed while the watch lives. */
struct watch *watch_start(const struct watch_request *request, const struct watch_handler *handler,
                          void *context, struct error *err);

/* The absolute path of what is watched. */
const char *watch_path(const struct watch *watch);

/* While it is paused the kernel holds the changes, and in the end FILE_EVENTS_LOST stands for those
 * that it could not. The batch in hand is still delivered. */
void watch_set_paused(struct watch *watch, bool paused);

/* Calls `done` once every change made so far has been delivered, or the watch has stopped. */
void watch_catch_up(struct watch *watch, task_fn done, void *context);

/* The handler is not called again. Takes NULL, and may be called from any callback. */
void watch_stop(struct watch *watch);
