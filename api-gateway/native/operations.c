/* Reading operations. Their events are not stored: the record's times tell the whole story. */
#include <inttypes.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "errors.h"
#include "native.h"
#include "pages.h"
#include "schemas/redis_keys.h"
#include "views.h"
#include "web/json.h"
#include "web/sse.h"

enum {
    POLL_MS = 100,
};

/* An event's sequence number. */
enum {
    EVENT_CREATED = 1,
    EVENT_CLAIMED,
    EVENT_FINISHED,
};

struct operation_feed {
    struct page *page;
    uint64_t last_sent;
    struct timer *timer; /* set once the stream has begun */
    bool client_gone;
};

static void read_operation(struct request *request, reply_fn done)
{
    const char *id = request_parameter(request, "operation_id");
    if (id_is_valid(id, OPERATION_ID_PREFIX)) {
        redis_get(cluster.redis, operation_record_type(), done, request, KEY_OPERATION, id);
    } else {
        request_refuse(request, ERR_INVALID, "'%.64s' is not an operation's id", id);
    }
}

static bool check_found(const struct request *request, const struct operation_record *operation,
                        const struct error *lookup, struct error *err)
{
    if (lookup != NULL && lookup->code != ERR_NOT_FOUND) {
        *err = *lookup;
        return false;
    }
    return (lookup == NULL && text_equal(operation->tenant, request->tenant)) ||
           error_set(err, ERR_NOT_FOUND, "there is no operation %s",
                     request_parameter(request, "operation_id"));
}

static void on_operation(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct error failure;
    if (check_found(request, reply, err, &failure)) {
        request_reply(request, 200, view_operation(reply));
    } else {
        request_fail(request, &failure);
    }
}

static void handle_get(struct request *request)
{
    read_operation(request, on_operation);
}

static uint64_t event_count(const struct operation_record *operation)
{
    if (operation_is_finished(operation)) {
        return EVENT_FINISHED;
    }
    return operation->state == OPERATION_RUNNING ? EVENT_CLAIMED : EVENT_CREATED;
}

static json_t *view_event(const struct operation_record *operation, uint64_t sequence)
{
    const char *type = "operation.created";
    uint64_t state = OPERATION_QUEUED;
    uint64_t time = operation->created_at;
    if (sequence == EVENT_CLAIMED) {
        type = "operation.claimed";
        state = OPERATION_RUNNING;
        time = operation->started_at != 0 ? operation->started_at : time;
    } else if (sequence == EVENT_FINISHED) {
        state = operation->state;
        type = state == OPERATION_SUCCEEDED ? "operation.completed" : "operation.failed";
        time = operation->completed_at;
    }
    return json_pack("{s:s, s:o, s:s, s:{s:s}, s:o}", "operation_id", operation->id, "sequence",
                     json_of_number(sequence), "event_type", type, "event", "state",
                     operation_state_name(state), "created_at", json_of_time(time));
}

static void send_event_page(struct operation_feed *feed, const struct operation_record *operation)
{
    struct page *page = feed->page;
    while (feed->last_sent < event_count(operation) && json_array_size(page->items) < page->limit) {
        page_add(page, view_event(operation, ++feed->last_sent));
    }
    AUTO_FREE char *position = text_format("%" PRIu64, feed->last_sent);
    page_send(page, feed->last_sent < event_count(operation) ? position : NULL);
}

static void on_feed_operation(void *context, const void *reply, const struct error *err);

static void poll_operation(void *context)
{
    read_operation(context, on_feed_operation);
}

static void on_gone(void *context)
{
    struct operation_feed *feed = context;
    feed->client_gone = true;
}

static void stream_events(struct request *request, const struct operation_record *operation)
{
    static const struct http_handler handler = {.on_gone = on_gone};
    struct operation_feed *feed = request->state;
    if (feed->timer == NULL) {
        feed->timer = request_timer(request, poll_operation, request);
        http_set_handler(request->exchange, &handler, feed);
        sse_start(request, 200);
    }
    while (feed->last_sent < event_count(operation)) {
        json_t *event = view_event(operation, ++feed->last_sent);
        sse_send_json(request, json_string_value(json_object_get(event, "event_type")),
                      feed->last_sent, event);
    }
    if (operation_is_finished(operation) || feed->client_gone) {
        request_finish(request);
    } else {
        timer_start(feed->timer, POLL_MS);
    }
}

static void on_feed_operation(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct operation_feed *feed = request->state;
    struct error failure;
    bool is_found = check_found(request, reply, err, &failure);
    if (is_found && sse_is_wanted(request)) {
        stream_events(request, reply);
    } else if (is_found) {
        send_event_page(feed, reply);
    } else if (feed->timer != NULL) {
        sse_send_json(request, "operation.error", SSE_NO_ID, native_error_json(&failure, NULL));
        request_finish(request);
    } else {
        request_fail(request, &failure);
    }
}

static void handle_events(struct request *request)
{
    struct error err;
    struct operation_feed *feed = REQUEST_NEW(request, struct operation_feed);
    request->state = feed;
    feed->page = page_open(request, &err);
    if (feed->page != NULL) {
        text_to_number(feed->page->after, EVENT_FINISHED, &feed->last_sent);
    }
    if (feed->page == NULL || !sse_last_event_id(request, &feed->last_sent, &err)) {
        request_fail(request, &err);
        return;
    }
    poll_operation(request);
}

const struct route native_operation_routes[] = {
    {"GET", "/v1/operations/{operation_id}", .handle = handle_get},
    {"GET", "/v1/operations/{operation_id}/events", .handle = handle_events},
    {0},
};
