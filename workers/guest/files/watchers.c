/* WATCH, which streams events, and the watchers that keep theirs until they are polled. */
#include <inttypes.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "files.h"
#include "sandbox/running_time.h"
#include "watch.h"

enum {
    WATCHER_BACKLOG_MAX = 1 * MIB, /* about ten thousand events */
    POLLED_WATCHERS_MAX = 32,
    /* A client that dies leaves its watcher behind. One this idle gives way to a new one. */
    WATCHER_IDLE_MS = 60 * 1000,
};

struct follower {
    struct stream *stream;
    struct watch *watch;
};

static void end_following(void *context, const struct error *err)
{
    AUTO_FREE struct follower *follower = context;
    watch_stop(follower->watch);
    stream_close(follower->stream, err);
}

static void on_follower_armed(void *context, const struct error *err)
{
    struct follower *follower = context;
    if (err != NULL) {
        end_following(follower, err);
    } else {
        stream_send(follower->stream, PART_ACK, NO_BYTES);
    }
}

static void on_follower_event(void *context, const struct file_event *event)
{
    struct follower *follower = context;
    if (!stream_send_message(follower->stream, PART_EVENT, event)) {
        watch_set_paused(follower->watch, true);
    }
}

static void on_follower_drain(void *context)
{
    struct follower *follower = context;
    watch_set_paused(follower->watch, false);
}

void files_watch(struct stream *stream, const void *request)
{
    static const struct watch_handler watching = {on_follower_armed, on_follower_event};
    static const struct stream_handler streaming = {.on_drain = on_follower_drain,
                                                    .on_end = end_following};
    struct follower *follower = NEW(struct follower);
    struct error err;
    follower->stream = stream;
    follower->watch = watch_start(request, &watching, follower, &err);
    if (follower->watch == NULL) {
        end_following(follower, &err);
    } else {
        stream_set_handler(stream, &streaming, follower);
    }
}

struct watcher {
    char *id;
    struct watch *watch;
    struct stream *creator; /* until the watch is armed */
    struct outbox backlog;
    uint64_t used_at;
};

static struct map watchers;

static void watcher_free(struct watcher *watcher)
{
    map_remove(&watchers, watcher->id);
    watch_stop(watcher->watch);
    outbox_free(&watcher->backlog);
    free(watcher->id);
    free(watcher);
}

static void on_watcher_armed(void *context, const struct error *err)
{
    struct watcher *watcher = context;
    stream_answer(TAKE(watcher->creator), &(struct watcher_name){watcher->id}, err);
    if (err != NULL) {
        watcher_free(watcher);
    }
}

static void on_watcher_event(void *context, const struct file_event *event)
{
    struct watcher *watcher = context;
    if (outbox_size(&watcher->backlog) > WATCHER_BACKLOG_MAX) {
        return;
    }
    outbox_add(&watcher->backlog, PART_EVENT, file_event_type(), event);
    if (outbox_size(&watcher->backlog) > WATCHER_BACKLOG_MAX) {
        struct file_event lost = {FILE_EVENTS_LOST, ".", .path = watch_path(watcher->watch)};
        outbox_add(&watcher->backlog, PART_EVENT, file_event_type(), &lost);
    }
}

static bool make_room(struct error *err)
{
    if (map_count(&watchers) < POLLED_WATCHERS_MAX) {
        return true;
    }
    MAP_FOREACH(struct watcher, watcher, &watchers) {
        if (watcher->creator == NULL && running_time_ms() - watcher->used_at > WATCHER_IDLE_MS) {
            watcher_free(watcher);
            return true;
        }
    }
    return error_set(err, ERR_QUOTA, "the sandbox already has %d watchers", POLLED_WATCHERS_MAX);
}

void files_create_watcher(struct stream *stream, const void *request)
{
    static const struct watch_handler handler = {on_watcher_armed, on_watcher_event};
    struct error err;
    if (!make_room(&err)) {
        stream_close(stream, &err);
        return;
    }
    uint64_t number = 0;
    random_fill(&number, sizeof(number));
    struct watcher *watcher = NEW(struct watcher);
    watcher->id = text_format("w%016" PRIx64, number);
    watcher->creator = stream;
    watcher->used_at = running_time_ms();
    map_put(&watchers, watcher->id, watcher);
    watcher->watch = watch_start(request, &handler, watcher, &err);
    if (watcher->watch == NULL) {
        on_watcher_armed(watcher, &err);
    }
}

/* Answers the stream if there is no such watcher. */
static struct watcher *find_watcher(const char *id, struct stream *stream)
{
    struct watcher *watcher = map_get(&watchers, id);
    if (watcher == NULL || watcher->creator != NULL) {
        struct error err;
        error_set(&err, ERR_NOT_FOUND, "the watcher `%s` was not found", id);
        stream_close(stream, &err);
        return NULL;
    }
    return watcher;
}

struct poll {
    struct stream *stream;
    char id[ID_MAX + 1]; /* the watcher may be removed meanwhile */
};

static void on_caught_up(void *context)
{
    AUTO_FREE struct poll *poll = context;
    struct watcher *watcher = find_watcher(poll->id, poll->stream);
    if (watcher != NULL) {
        outbox_send(&watcher->backlog, poll->stream);
        outbox_free(&watcher->backlog);
        stream_close(poll->stream, NULL);
    }
}

void files_poll_watcher(struct stream *stream, const void *request)
{
    const struct watcher_name *name = request;
    struct watcher *watcher = find_watcher(name->id, stream);
    if (watcher != NULL) {
        struct poll *poll = NEW(struct poll);
        poll->stream = stream;
        text_store(poll->id, sizeof(poll->id), name->id);
        watcher->used_at = running_time_ms();
        watch_catch_up(watcher->watch, on_caught_up, poll);
    }
}

void files_remove_watcher(struct stream *stream, const void *request)
{
    const struct watcher_name *name = request;
    struct watcher *watcher = find_watcher(name->id, stream);
    if (watcher != NULL) {
        watcher_free(watcher);
        stream_close(stream, NULL);
    }
}
