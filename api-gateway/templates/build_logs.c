/* A build's log: as pages, or followed to its end as server-sent events. */

#include "native/feed.h"
#include "templates.h"
#include "web/json.h"

enum {
    POLL_MS = 100,
};

static json_t *view_line(const struct build_line *line, uint64_t number)
{
    return json_pack("{s:o, s:s, s:o, s:o, s:o}", "id", json_of_number(number), "type",
                     line->is_output ? "output" : "status", "step",
                     line->step == BUILD_STEP_FINAL ? json_null() : json_of_number(line->step),
                     "text", json_of_text(line->text), "created_at",
                     json_of_time(line->written_at));
}

static void on_lines(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct feed *feed = request->state;
    const struct build_log_page *log = reply;
    if (err != NULL) {
        if (!feed->has_begun) {
            request_fail(request, err);
        } else if (error_kind_of(err->code)->retryable) {
            feed_continue(feed, false);
        } else {
            request_abort(request);
        }
        return;
    }
    for (size_t i = 0; i < log->lines.count; i++) {
        uint64_t number = feed->position + 1;
        feed_add(feed, "line", number, view_line(&log->lines.items[i], number));
    }
    bool has_more = log->lines.count == feed->limit;
    if (feed->follows && !has_more && log->build->finished_at != 0) {
        feed_end(feed, "end", view_build(log->build));
    } else {
        feed_continue(feed, has_more);
    }
}

static void read_lines(struct feed *feed)
{
    build_reader_read(feed->state, feed->position, feed->limit);
}

static void handle_logs(struct request *request)
{
    struct error err;
    struct feed *feed = feed_open(request, read_lines, POLL_MS, &err);
    if (feed == NULL) {
        request_fail(request, &err);
        return;
    }
    request->state = feed;
    feed->state = build_reader_new(request, request_parameter(request, "build_id"), on_lines);
    read_lines(feed);
}

const struct route build_log_routes[] = {
    {"GET", "/v1/builds/{build_id}/logs", .handle = handle_logs},
    {0},
};
