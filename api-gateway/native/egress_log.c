/* A sandbox's egress log, which its host keeps: as pages, or followed as server-sent events. */
#include <inttypes.h>
#include <sys/param.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "jobs/jobs.h"
#include "native.h"
#include "network/view.h"
#include "pages.h"
#include "schemas/redis_keys.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/sse.h"
#include "web/steps.h"

enum {
    POLL_MS = 250,
    ANSWER_TIMEOUT_MS = 10000,
};

struct reader {
    struct request *request;
    struct page *page;
    uint64_t position;

    /* For a follower. */
    struct timer *timer;
    uint64_t last_began_at; /* of the entry at `position`, or 0 */
    bool client_behind;
    bool client_gone;
};

static void on_page(struct reader *reader, const struct egress_log_page *page)
{
    const struct egress_entry_list *entries = &page->entries;
    for (size_t i = 0; i < entries->count; i++) {
        page_add(reader->page, view_egress_entry(&entries->items[i]));
        reader->position = entries->items[i].sequence;
    }
    AUTO_FREE char *last = text_format("%" PRIu64, reader->position);
    page_send(reader->page, page->more ? last : NULL);
}

/* The log begins anew on another host, so a follower asks for its last entry again, and starts over
 * if that is not there. */
static void on_news(struct reader *reader, const struct egress_log_page *page)
{
    const struct egress_entry_list *entries = &page->entries;
    if (reader->last_began_at != 0 && page->dropped == 0 &&
        (entries->count == 0 || entries->items[0].began_at != reader->last_began_at)) {
        reader->position = 0;
        reader->last_began_at = 0;
        timer_start(reader->timer, 0);
        return;
    }
    for (size_t i = 0; i < entries->count; i++) {
        const struct egress_entry *entry = &entries->items[i];
        if (entry->sequence > reader->position) {
            reader->position = entry->sequence;
            reader->last_began_at = entry->began_at;
            reader->client_behind = !sse_send_json(reader->request, "egress", entry->sequence,
                                                   view_egress_entry(entry));
        }
    }
    timer_start(reader->timer, page->more ? 0 : POLL_MS);
}

/* A follower waits for as long as the sandbox may run again. */
static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct reader *reader = context;
    if (reader->timer == NULL && err != NULL) {
        request_fail(reader->request, err);
    } else if (reader->timer == NULL) {
        on_page(reader, reply);
    } else if (err != NULL) {
        timer_start(reader->timer, POLL_MS);
    } else {
        on_news(reader, reply);
    }
}

static void ask_host(void *context, const struct guest *guest, const struct error *err)
{
    struct reader *reader = context;
    if (err != NULL) {
        on_answer(reader, NULL, err);
        return;
    }
    struct guest passive = *guest;
    passive.passive = true;
    struct egress_log_query query = {
        .sandbox_id = guest->sandbox_id,
        .after = reader->position - (reader->last_began_at != 0),
        .limit = reader->timer == NULL ? MIN(reader->page->limit, EGRESS_LOG_PAGE_MAX) : 0,
    };
    stream_await(guest_open(&passive, METHOD_EGRESS_LOG, &query), ANSWER_TIMEOUT_MS, on_answer,
                 reader);
}

static void find_host(struct reader *reader, const struct sandbox_record *sandbox)
{
    struct sandbox_record reachable = *sandbox;
    if (sandbox->state == STATE_PAUSED) { /* the worker answers, not the guest */
        reachable.state = STATE_RUNNING;
    }
    guest_reach(&reachable, USE_PASSIVE, ask_host, reader);
}

static void on_sandbox(void *context, const void *reply, const struct error *err)
{
    struct reader *reader = context;
    const struct sandbox_record *sandbox = reply;
    if (err == NULL ? sandbox->state == STATE_FAILED : err->code == ERR_NO_SANDBOX) {
        sse_send_json(reader->request, "closed", SSE_NO_ID, json_pack("{s:s}", "type", "closed"));
        request_finish(reader->request);
    } else if (err != NULL) {
        on_answer(reader, NULL, err);
    } else {
        find_host(reader, sandbox);
    }
}

static void read_on(void *context)
{
    struct reader *reader = context;
    struct request *request = reader->request;
    if (reader->client_gone) {
        request_finish(request);
    } else if (reader->client_behind) {
        timer_start(reader->timer, POLL_MS);
    } else {
        sandbox_get(request->tenant, request->sandbox_id, on_sandbox, reader);
    }
}

static void on_drain(void *context)
{
    ((struct reader *)context)->client_behind = false;
}

static void on_gone(void *context)
{
    ((struct reader *)context)->client_gone = true;
}

static bool read_position(struct reader *reader, struct error *err)
{
    if (!request_query_number(reader->request, "after", INT64_MAX, &reader->position, err)) {
        return false;
    }
    text_to_number(reader->page->after, INT64_MAX, &reader->position);
    return sse_last_event_id(reader->request, &reader->position, err);
}

static void serve(struct request *request)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    struct error err;
    struct reader *reader = REQUEST_NEW(request, struct reader);
    *reader = (struct reader){request, .page = page_open(request, &err)};
    if (reader->page == NULL || !read_position(reader, &err) ||
        !request_claim_stream(request, &err)) {
        request_fail(request, &err);
        return;
    }
    if (sse_is_wanted(request)) {
        reader->timer = request_timer(request, read_on, reader);
        http_set_handler(request->exchange, &handler, reader);
        sse_start(request, 200);
    }
    find_host(reader, request->sandbox);
}

static void handle_log(struct request *request)
{
    with_sandbox(request, serve);
}

/* ---- What a finished job has kept of it ---- */

static void on_job_log(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct egress_log_page *log = reply;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        request_fail(request, err);
        return;
    }
    json_t *views = json_array();
    for (size_t i = 0; log != NULL && i < log->entries.count; i++) {
        json_array_append_new(views, view_egress_entry(&log->entries.items[i]));
    }
    bool is_truncated = log != NULL && (log->more || log->dropped > 0);
    request_reply(
        request, 200,
        json_pack("{s:o, s:n, s:b}", "data", views, "next_cursor", "truncated", is_truncated));
}

static void read_job_log(struct request *request, const struct job_record *job)
{
    if (job_is_finished(job)) {
        redis_get(cluster.redis, egress_log_page_type(), on_job_log, request, KEY_JOB_EGRESS_LOG,
                  job->id);
    } else {
        request_refuse(request, ERR_CONFLICT,
                       "%s is still %s: while it runs, its sandbox has the log", job->id,
                       job_state_name(job->state));
    }
}

static void handle_job_log(struct request *request)
{
    with_job(request, read_job_log);
}

const struct route native_egress_log_routes[] = {
    {"GET", SANDBOX_PATH "/egress-log", .handle = handle_log},
    {"GET", JOB_PATH "/egress-log", .handle = handle_job_log},
    {0},
};
