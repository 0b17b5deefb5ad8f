/* A build's log: as pages, or followed to its end as server-sent events. */
#include <inttypes.h>

#include "common/core/text.h"
#include "native/pages.h"
#include "templates.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/sse.h"

enum {
    POLL_MS = 100,
};

struct follower {
    struct build_reader *reader;
    struct page *page;
    uint64_t position;
    struct timer *timer; /* set once the events have begun */
    bool is_behind;
    bool is_gone;
};

static json_t *view_line(const struct build_line *line, uint64_t number)
{
    return json_pack("{s:o, s:s, s:o, s:o, s:o}", "id", json_of_number(number), "type",
                     line->is_output ? "output" : "status", "step",
                     line->step == BUILD_STEP_FINAL ? json_null() : json_of_number(line->step),
                     "text", json_of_text(line->text), "created_at",
                     json_of_time(line->written_at));
}

static void on_page(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct follower *follower = request->state;
    const struct build_log_page *log = reply;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    for (size_t i = 0; i < log->lines.count; i++) {
        page_add(follower->page, view_line(&log->lines.items[i], ++follower->position));
    }
    AUTO_FREE char *last = text_format("%" PRIu64, follower->position);
    page_send(follower->page, log->lines.count == follower->page->limit ? last : NULL);
}

static void poll_log(void *context)
{
    struct request *request = context;
    struct follower *follower = request->state;
    if (follower->is_gone) {
        request_finish(request);
    } else if (follower->is_behind) {
        timer_start(follower->timer, POLL_MS);
    } else {
        build_reader_read(follower->reader, follower->position, follower->page->limit);
    }
}

static void on_drain(void *context)
{
    ((struct follower *)context)->is_behind = false;
}

static void on_gone(void *context)
{
    ((struct follower *)context)->is_gone = true;
}

static void on_news(void *context, const void *reply, const struct error *err)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    struct request *request = context;
    struct follower *follower = request->state;
    const struct build_log_page *log = reply;
    if (err != NULL && follower->timer == NULL) {
        request_fail(request, err);
        return;
    }
    if (err != NULL && !error_kind_of(err->code)->retryable) {
        request_abort(request);
        return;
    }
    if (follower->timer == NULL) {
        follower->timer = request_timer(request, poll_log, request);
        http_set_handler(request->exchange, &handler, follower);
        sse_start(request, 200);
    }
    size_t count = err == NULL ? log->lines.count : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = ++follower->position;
        follower->is_behind =
            !sse_send_json(request, "line", number, view_line(&log->lines.items[i], number));
    }
    if (err == NULL && count < follower->page->limit && log->build->finished_at != 0) {
        sse_send_json(request, "end", SSE_NO_ID, view_build(log->build));
        request_finish(request);
    } else {
        timer_start(follower->timer, count == follower->page->limit ? 0 : POLL_MS);
    }
}

static bool read_position(struct request *request, struct follower *follower, struct error *err)
{
    follower->page = page_open(request, err);
    if (follower->page == NULL ||
        !request_query_number(request, "after", INT64_MAX, &follower->position, err)) {
        return false;
    }
    text_to_number(follower->page->after, INT64_MAX, &follower->position);
    return sse_last_event_id(request, &follower->position, err);
}

static void handle_logs(struct request *request)
{
    struct follower *follower = REQUEST_NEW(request, struct follower);
    bool follows = sse_is_wanted(request);
    struct error err;
    if (!read_position(request, follower, &err) ||
        (follows && !request_claim_stream(request, &err))) {
        request_fail(request, &err);
        return;
    }
    request->state = follower;
    follower->reader = build_reader_new(request, request_parameter(request, "build_id"),
                                        follows ? on_news : on_page);
    poll_log(request);
}

const struct route build_log_routes[] = {
    {"GET", "/v1/builds/{build_id}/logs", .handle = handle_logs},
    {0},
};
