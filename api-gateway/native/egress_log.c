/* A sandbox's egress log, which its host keeps: as pages, or followed as server-sent events. */
#include <sys/param.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "feed.h"
#include "jobs/jobs.h"
#include "native.h"
#include "network/view.h"
#include "schemas/redis_keys.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    POLL_MS = 250,
    ANSWER_TIMEOUT_MS = 10000,
};

/* The log begins anew on another host, so a follower asks for its last entry again, and starts over
 * if that is not there. */
struct last_entry {
    uint64_t began_at; /* 0 if there is none */
};

static void take_page(struct feed *feed, const struct egress_log_page *page)
{
    struct last_entry *last = feed->state;
    const struct egress_entry_list *entries = &page->entries;
    if (last->began_at != 0 && page->dropped == 0 &&
        (entries->count == 0 || entries->items[0].began_at != last->began_at)) {
        feed->position = 0;
        last->began_at = 0;
        feed_continue(feed, true);
        return;
    }
    for (size_t i = 0; i < entries->count; i++) {
        const struct egress_entry *entry = &entries->items[i];
        if (entry->sequence > feed->position) {
            last->began_at = entry->began_at;
            feed_add(feed, "egress", entry->sequence, view_egress_entry(entry));
        }
    }
    feed_continue(feed, page->more);
}

/* A follower waits for as long as the sandbox may run again. */
static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct feed *feed = context;
    if (err == NULL) {
        take_page(feed, reply);
    } else if (feed->follows) {
        feed_continue(feed, false);
    } else {
        request_fail(feed->request, err);
    }
}

static void ask_host(void *context, const struct guest *guest, const struct error *err)
{
    struct feed *feed = context;
    if (err != NULL) {
        on_answer(feed, NULL, err);
        return;
    }
    const struct last_entry *last = feed->state;
    struct guest passive = *guest;
    passive.passive = true;
    struct egress_log_query query = {
        .sandbox_id = guest->sandbox_id,
        .after = feed->position - (last->began_at != 0),
        .limit = feed->follows ? 0 : MIN(feed->limit, EGRESS_LOG_PAGE_MAX),
    };
    stream_await(guest_open(&passive, METHOD_EGRESS_LOG, &query), ANSWER_TIMEOUT_MS, on_answer,
                 feed);
}

static void find_host(struct feed *feed, const struct sandbox_record *sandbox)
{
    struct sandbox_record reachable = *sandbox;
    if (sandbox->state == STATE_PAUSED) { /* the worker answers, not the guest */
        reachable.state = STATE_RUNNING;
    }
    guest_reach(&reachable, USE_PASSIVE, ask_host, feed);
}

static void on_sandbox(void *context, const void *reply, const struct error *err)
{
    struct feed *feed = context;
    const struct sandbox_record *sandbox = reply;
    if (err == NULL ? sandbox->state == STATE_FAILED : err->code == ERR_NO_SANDBOX) {
        feed_end(feed, "closed", json_pack("{s:s}", "type", "closed"));
    } else if (err != NULL) {
        on_answer(feed, NULL, err);
    } else {
        find_host(feed, sandbox);
    }
}

static void read_on(struct feed *feed)
{
    sandbox_get(feed->request->tenant, feed->request->sandbox_id, on_sandbox, feed);
}

static void serve(struct request *request)
{
    struct error err;
    struct feed *feed = feed_open(request, read_on, POLL_MS, &err);
    if (feed == NULL || !request_claim_stream(request, &err)) {
        request_fail(request, &err);
        return;
    }
    feed->state = REQUEST_NEW(request, struct last_entry);
    feed_begin(feed);
    find_host(feed, request->sandbox);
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
