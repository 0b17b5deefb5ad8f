/* Watching a folder: as a stream, or through a watcher that keeps its events in the guest. */
#include <string.h>

#include "envd_views.h"
#include "files/call.h"
#include "rpc.h"
#include "rpc_stream.h"
#include "web/fields.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    EVENTS_PER_POLL_MAX = 65536,
};

static bool read_watch(struct request *request, struct watch_request *watch, struct error *err)
{
    return rpc_read_place(request, "path", &watch->folder, err) &&
           field_bool(request->json, "recursive", &watch->recursive, err) &&
           field_bool(request->json, "includeEntry", &watch->with_entries, err) &&
           field_bool(request->json, "allowNetworkMounts", &watch->allow_network, err);
}

/* The protocol has no event for it, and a client must not believe that it saw every change. */
static void describe_loss(struct error *err)
{
    error_set(err, ERR_BUSY, "changes came faster than they were read, and some were lost");
}

/* ---- WatchDir ---- */

struct watch {
    struct rpc_stream response;
    struct stream *stream;
};

static void on_event(struct watch *watch, const struct file_event *event)
{
    if (event->change == FILE_EVENTS_LOST) {
        struct error err;
        describe_loss(&err);
        rpc_stream_end(&watch->response, &err);
        return;
    }
    json_t *view = envd_view_event(event);
    if (view != NULL &&
        !rpc_stream_send(&watch->response, json_pack("{s:o}", "filesystem", view))) {
        stream_pause(watch->stream);
    }
}

static void on_guest_part(void *context, const struct part *part)
{
    struct watch *watch = context;
    if (part->kind == PART_ACK && !watch->response.started) {
        rpc_stream_send(&watch->response, json_pack("{s:{}}", "start"));
    } else if (part->kind == PART_EVENT && watch->response.started) {
        on_event(watch, part->message);
    }
}

static void on_guest_end(void *context, const struct error *err)
{
    struct watch *watch = context;
    rpc_stream_end(&watch->response, err);
}

static void on_client_drain(void *context)
{
    struct watch *watch = context;
    stream_resume(watch->stream);
}

static void on_client_gone(void *context)
{
    struct watch *watch = context;
    request_abort(watch->response.request);
}

static void serve_watch(struct request *request)
{
    static const struct stream_handler guest = {.on_part = on_guest_part, .on_end = on_guest_end};
    static const struct http_handler client = {
        .on_drain = on_client_drain,
        .on_gone = on_client_gone,
    };
    struct watch *watch = REQUEST_NEW(request, struct watch);
    struct watch_request order = {0};
    struct error err;
    if (!rpc_stream_open(&watch->response, request, "{\"keepalive\":{}}", &err) ||
        !read_watch(request, &order, &err)) {
        request_fail(request, &err);
        return;
    }
    rpc_stream_keep_deadline(&watch->response);
    watch->stream = request_open_stream(request, METHOD_WATCH, &order);
    stream_set_handler(watch->stream, &guest, watch);
    http_set_handler(request->exchange, &client, watch);
}

/* ---- Watchers ---- */

struct poll {
    json_t *events;
    bool has_lost_some;
};

static void on_created(struct request *request, const void *reply)
{
    const struct watcher_name *watcher = reply;
    request_reply(request, 200, json_pack("{s:o}", "watcherId", json_of_text(watcher->id)));
}

static void serve_create(struct request *request)
{
    static const struct file_call call = {METHOD_CREATE_WATCHER, .on_reply = on_created};
    struct watch_request order = {0};
    struct error err;
    if (read_watch(request, &order, &err)) {
        file_call(request, &call, &order);
    } else {
        request_fail(request, &err);
    }
}

static void call_watcher(struct request *request, const struct file_call *call)
{
    struct watcher_name watcher = {.id = ""};
    struct error err;
    if (!field_text(request->json, "watcherId", &watcher.id, &err)) {
        request_fail(request, &err);
    } else if (strlen(watcher.id) > ID_MAX) {
        request_refuse(request, ERR_NOT_FOUND, "there is no such watcher");
    } else {
        file_call(request, call, &watcher);
    }
}

static void on_polled_event(struct request *request, const void *item)
{
    struct poll *poll = request->state;
    const struct file_event *event = item;
    poll->has_lost_some |=
        event->change == FILE_EVENTS_LOST || json_array_size(poll->events) == EVENTS_PER_POLL_MAX;
    json_t *view = poll->has_lost_some ? NULL : envd_view_event(event);
    if (view != NULL) {
        json_array_append_new(poll->events, view);
    }
}

static void on_polled(struct request *request, const void *reply)
{
    const struct poll *poll = request->state;
    if (poll->has_lost_some) {
        struct error err;
        describe_loss(&err);
        request_fail(request, &err);
    } else {
        request_reply(request, 200, json_pack("{s:O}", "events", poll->events));
    }
}

static void serve_poll(struct request *request)
{
    static const struct file_call call = {METHOD_POLL_WATCHER, on_polled_event,
                                          .on_reply = on_polled};
    struct poll *poll = REQUEST_NEW(request, struct poll);
    poll->events = request_keep_json(request, json_array());
    request->state = poll;
    call_watcher(request, &call);
}

static void serve_remove(struct request *request)
{
    static const struct file_call call = {METHOD_REMOVE_WATCHER, .on_reply = rpc_reply_nothing};
    call_watcher(request, &call);
}

const struct rpc_method watch_methods[] = {
    {FILESYSTEM_SERVICE "WatchDir", serve_watch, RPC_SERVER_STREAM},
    {FILESYSTEM_SERVICE "CreateWatcher", serve_create, RPC_UNARY},
    {FILESYSTEM_SERVICE "GetWatcherEvents", serve_poll, RPC_UNARY},
    {FILESYSTEM_SERVICE "RemoveWatcher", serve_remove, RPC_UNARY},
    {0},
};
