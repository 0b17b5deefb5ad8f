#include "feed.h"

#include <inttypes.h>

#include "common/core/text.h"
#include "web/claims.h"
#include "web/sse.h"

struct feed *feed_open(struct request *request, void (*read)(struct feed *feed), uint64_t poll_ms,
                       struct error *err)
{
    struct feed *feed = REQUEST_NEW(request, struct feed);
    *feed =
        (struct feed){request, .follows = sse_is_wanted(request), .read = read, .poll_ms = poll_ms};
    feed->page = page_open(request, err);
    if (feed->page == NULL ||
        !request_query_number(request, "after", INT64_MAX, &feed->position, err)) {
        return NULL;
    }
    feed->limit = feed->page->limit;
    text_to_number(feed->page->after, INT64_MAX, &feed->position);
    bool is_open = sse_last_event_id(request, &feed->position, err) &&
                   (!feed->follows || request_claim_stream(request, err));
    return is_open ? feed : NULL;
}

static void read_on(void *context)
{
    struct feed *feed = context;
    if (feed->is_gone) {
        request_finish(feed->request);
    } else if (feed->is_behind) {
        timer_start(feed->timer, feed->poll_ms);
    } else {
        feed->read(feed);
    }
}

static void on_drain(void *context)
{
    struct feed *feed = context;
    feed->is_behind = false;
}

static void on_gone(void *context)
{
    struct feed *feed = context;
    feed->is_gone = true;
}

void feed_begin(struct feed *feed)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    if (feed->follows && !feed->has_begun) {
        feed->has_begun = true;
        feed->timer = request_timer(feed->request, read_on, feed);
        http_set_handler(feed->request->exchange, &handler, feed);
        sse_start(feed->request, 200);
    }
}

void feed_add(struct feed *feed, const char *name, uint64_t position, json_t *entry)
{
    feed->position = position;
    if (feed->follows) {
        feed_begin(feed);
        feed->is_behind = !sse_send_json(feed->request, name, position, entry);
    } else {
        page_add(feed->page, entry);
    }
}

void feed_continue(struct feed *feed, bool has_more)
{
    if (feed->follows) {
        feed_begin(feed);
        timer_start(feed->timer, has_more ? 0 : feed->poll_ms);
    } else {
        AUTO_FREE char *last = text_format("%" PRIu64, feed->position);
        page_send(feed->page, has_more ? last : NULL);
    }
}

void feed_end(struct feed *feed, const char *name, json_t *event)
{
    feed_begin(feed);
    sse_send_json(feed->request, name, SSE_NO_ID, event);
    request_finish(feed->request);
}
