/* Reading operations. Their events are not stored: the record's times tell the whole story. */
#include <sys/param.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "errors.h"
#include "feed.h"
#include "native.h"
#include "views.h"
#include "web/json.h"

enum {
    POLL_MS = 100,
};

/* An event's sequence number. */
enum {
    EVENT_CREATED = 1,
    EVENT_CLAIMED,
    EVENT_FINISHED,
};

static const char *read_id(const struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "operation_id");
    if (!id_is_valid(id, OPERATION_ID_PREFIX)) {
        error_set(err, ERR_INVALID, "'%.64s' is not an operation's id", id);
        return NULL;
    }
    return id;
}

static void on_operation(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_operation(reply));
    }
}

static void handle_get(struct request *request)
{
    struct error err;
    const char *id = read_id(request, &err);
    if (id == NULL) {
        request_fail(request, &err);
    } else {
        operation_get(request->tenant, id, on_operation, request);
    }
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

static void on_events(void *context, const void *operation, const struct error *err)
{
    struct feed *feed = context;
    if (err != NULL && feed->has_begun) {
        feed_end(feed, "operation.error", native_error_json(err, NULL));
        return;
    }
    if (err != NULL) {
        request_fail(feed->request, err);
        return;
    }
    uint64_t last = MIN(event_count(operation), feed->position + feed->limit);
    while (feed->position < last) {
        json_t *event = view_event(operation, feed->position + 1);
        const char *type = json_string_value(json_object_get(event, "event_type"));
        feed_add(feed, type, feed->position + 1, event);
    }
    bool has_more = last < event_count(operation);
    if (feed->follows && !has_more && operation_is_finished(operation)) {
        feed_begin(feed);
        request_finish(feed->request);
    } else {
        feed_continue(feed, has_more);
    }
}

static void read_events(struct feed *feed)
{
    const struct request *request = feed->request;
    operation_get(request->tenant, request_parameter(request, "operation_id"), on_events, feed);
}

static void handle_events(struct request *request)
{
    struct error err;
    struct feed *feed = feed_open(request, read_events, POLL_MS, &err);
    if (feed == NULL || read_id(request, &err) == NULL) {
        request_fail(request, &err);
    } else {
        read_events(feed);
    }
}

const struct route native_operation_routes[] = {
    {"GET", "/v1/operations/{operation_id}", .handle = handle_get},
    {"GET", "/v1/operations/{operation_id}/events", .handle = handle_events},
    {0},
};
