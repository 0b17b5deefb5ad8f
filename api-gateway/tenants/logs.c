/* The lifecycle events and the audit log: as pages, or followed as server-sent events. */

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "native/feed.h"
#include "routes.h"
#include "schemas/redis_keys.h"
#include "web/json.h"

enum {
    /* A blocking read would take a connection to Redis for each follower. */
    POLL_MS = 250,
};

struct log_kind {
    message_type_fn type;
    json_t *(*view)(const void *record);
};

struct log_reader {
    const struct log_kind *kind;
    const char *key;
    bool newest_first;
};

static const char *event_type(const struct lifecycle_event *event)
{
    if (event->state != STATE_RUNNING) {
        return sandbox_state_name(event->state);
    }
    if (event->previous_state == STATE_STARTING) {
        return "started";
    }
    return event->previous_state == STATE_CREATING ? "created" : "resumed";
}

static json_t *view_event(const void *record)
{
    const struct lifecycle_event *event = record;
    return json_pack(
        "{s:o, s:o, s:o, s:s?, s:o, s:o}", "type", json_sprintf("sandbox.%s", event_type(event)),
        "sandbox_id", json_of_text(event->sandbox_id), "node", json_of_text(event->node), "reason",
        event->end_reason == 0 ? NULL : end_reason_name(event->end_reason), "message",
        json_of_text_or_null(event->end_message), "created_at", json_of_time(event->created_at));
}

static json_t *view_audit_entry(const void *record)
{
    const struct audit_entry *entry = record;
    json_t *view = json_pack("{s:s}", "type", "request");
    json_object_set_new(view, "key_id", json_of_text(entry->key_id));
    json_object_set_new(view, "client", json_of_text(entry->client));
    json_object_set_new(view, "method", json_of_text(entry->method));
    json_object_set_new(view, "path", json_of_text(entry->path));
    json_object_set_new(view, "status", json_of_number(entry->status));
    json_object_set_new(view, "made_id", json_of_text_or_null(entry->made_id));
    json_object_set_new(view, "request_id", json_of_text(entry->request_id));
    json_object_set_new(view, "created_at", json_of_time(entry->created_at));
    return view;
}

static bool pass_on(struct feed *feed, const redisReply *entries, struct error *err)
{
    const struct log_kind *kind = ((const struct log_reader *)feed->state)->kind;
    for (size_t i = 0; i < entries->elements; i++) {
        uint64_t number = 0;
        AUTO_FREE void *record = record_log_decode(kind->type(), entries->element[i], &number, err);
        if (record == NULL) {
            return false;
        }
        json_t *view = kind->view(record);
        json_object_set_new(view, "id", json_of_number(number));
        feed_add(feed, json_string_value(json_object_get(view, "type")), number, view);
    }
    return true;
}

static void on_entries(void *context, const redisReply *entries, const struct error *err)
{
    struct feed *feed = context;
    struct error damage;
    if (err == NULL && pass_on(feed, entries, &damage)) {
        feed_continue(feed, entries->elements == feed->limit);
    } else if (!feed->follows) {
        request_fail(feed->request, err != NULL ? err : &damage);
    } else if (err != NULL) { /* while Redis is away, a follower just waits */
        feed_continue(feed, false);
    } else {
        request_abort(feed->request);
    }
}

static void read_entries(struct feed *feed)
{
    const struct log_reader *reader = feed->state;
    record_log_read(cluster.redis, reader->key, feed->position, reader->newest_first, feed->limit,
                    on_entries, feed);
}

static bool read_order(const struct feed *feed, bool *newest_first, struct error *err)
{
    const char *order = request_query(feed->request, "order");
    *newest_first = text_equal(order, "desc");
    return text_is_empty(order) || text_equal(order, "asc") || (*newest_first && !feed->follows) ||
           error_invalid(err, "order", "order must be asc, or for a page, desc");
}

static void serve(struct request *request, const struct log_kind *kind, bool is_audit)
{
    struct error err;
    struct log_reader *reader = REQUEST_NEW(request, struct log_reader);
    const char *tenant = tenant_choose(request, request_query(request, "tenant"), &err);
    struct feed *feed = tenant == NULL ? NULL : feed_open(request, read_entries, POLL_MS, &err);
    if (feed == NULL || !read_order(feed, &reader->newest_first, &err)) {
        request_fail(request, &err);
        return;
    }
    reader->kind = kind;
    reader->key = request_keep(request, text_format(is_audit ? KEY_AUDIT : KEY_EVENTS, tenant));
    feed->state = reader;
    feed_begin(feed);
    read_entries(feed);
}

static void handle_events(struct request *request)
{
    static const struct log_kind events = {lifecycle_event_type, view_event};
    serve(request, &events, false);
}

static void handle_audit(struct request *request)
{
    static const struct log_kind audit = {audit_entry_type, view_audit_entry};
    serve(request, &audit, true);
}

const struct route log_routes[] = {
    {"GET", "/v1/events", .handle = handle_events},
    {"GET", "/v1/audit", .handle = handle_audit, .access = ACCESS_ADMIN},
    {0},
};
