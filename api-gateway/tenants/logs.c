/* The lifecycle events and the audit log: as pages, or followed as server-sent events. */
#include <inttypes.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "native/pages.h"
#include "routes.h"
#include "schemas/redis_keys.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/sse.h"

enum {
    /* A blocking read would take a connection to Redis for each follower. */
    POLL_MS = 250,
};

struct log_kind {
    message_type_fn type;
    json_t *(*view)(const void *record);
};

struct log_reader {
    struct request *request;
    const struct log_kind *kind;
    const char *key;
    struct page *page;
    uint64_t position;
    bool newest_first;
    struct timer *timer; /* set for a follower */
    bool client_behind;
    bool client_gone;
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

static bool pass_on(struct log_reader *reader, const redisReply *entries, struct error *err)
{
    for (size_t i = 0; i < entries->elements; i++) {
        AUTO_FREE void *record =
            record_log_decode(reader->kind->type(), entries->element[i], &reader->position, err);
        if (record == NULL) {
            return false;
        }
        json_t *view = reader->kind->view(record);
        json_object_set_new(view, "id", json_of_number(reader->position));
        if (reader->timer == NULL) {
            page_add(reader->page, view);
        } else {
            const char *type = json_string_value(json_object_get(view, "type"));
            reader->client_behind = !sse_send_json(reader->request, type, reader->position, view);
        }
    }
    return true;
}

static void on_page(void *context, const redisReply *entries, const struct error *err)
{
    struct log_reader *reader = context;
    struct error damage;
    if (err != NULL || !pass_on(reader, entries, &damage)) {
        request_fail(reader->request, err != NULL ? err : &damage);
        return;
    }
    AUTO_FREE char *last = text_format("%" PRIu64, reader->position);
    page_send(reader->page, entries->elements == reader->page->limit ? last : NULL);
}

/* While Redis is away, a follower just waits. */
static void on_news(void *context, const redisReply *entries, const struct error *err)
{
    struct log_reader *reader = context;
    struct error damage;
    if (err == NULL && !pass_on(reader, entries, &damage)) {
        request_abort(reader->request);
        return;
    }
    bool has_more = err == NULL && entries->elements == reader->page->limit;
    timer_start(reader->timer, has_more ? 0 : POLL_MS);
}

static void read_on(void *context)
{
    struct log_reader *reader = context;
    if (reader->client_gone) {
        request_finish(reader->request);
    } else if (reader->client_behind) {
        timer_start(reader->timer, POLL_MS);
    } else {
        record_log_read(cluster.redis, reader->key, reader->position, reader->newest_first,
                        reader->page->limit, reader->timer == NULL ? on_page : on_news, reader);
    }
}

static void on_drain(void *context)
{
    ((struct log_reader *)context)->client_behind = false;
}

static void on_gone(void *context)
{
    ((struct log_reader *)context)->client_gone = true;
}

static bool read_position(struct log_reader *reader, struct error *err)
{
    const struct request *request = reader->request;
    const char *order = request_query(request, "order");
    reader->newest_first = text_equal(order, "desc");
    if (!text_is_empty(order) && !text_equal(order, "asc") &&
        (!reader->newest_first || sse_is_wanted(request))) {
        return error_invalid(err, "order", "order must be asc, or for a page, desc");
    }
    if (!request_query_number(request, "after", INT64_MAX, &reader->position, err)) {
        return false;
    }
    text_to_number(reader->page->after, INT64_MAX, &reader->position);
    return sse_last_event_id(request, &reader->position, err);
}

static void serve(struct request *request, const struct log_kind *kind, bool is_audit)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    struct error err;
    struct log_reader *reader = REQUEST_NEW(request, struct log_reader);
    *reader = (struct log_reader){request, kind, .page = page_open(request, &err)};
    const char *tenant = tenant_choose(request, request_query(request, "tenant"), &err);
    if (reader->page == NULL || tenant == NULL || !read_position(reader, &err) ||
        (sse_is_wanted(request) && !request_claim_stream(request, &err))) {
        request_fail(request, &err);
        return;
    }
    reader->key = request_keep(request, text_format(is_audit ? KEY_AUDIT : KEY_EVENTS, tenant));
    if (sse_is_wanted(request)) {
        reader->timer = request_timer(request, read_on, reader);
        http_set_handler(request->exchange, &handler, reader);
        sse_start(request, 200);
    }
    read_on(reader);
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
