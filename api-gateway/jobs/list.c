/* A tenant's jobs, newest first. */
#include <string.h>

#include "cluster/cluster.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "jobs.h"
#include "native/filters.h"
#include "native/pages.h"
#include "schemas/redis_keys.h"
#include "web/json.h"

enum {
    /* A page ends early once it has read this much, to bound one request's work. */
    SCAN_BYTES_MAX = 8 * MIB,
};

extern const char job_page_lua[];

struct listing {
    struct page *page;
    uint64_t states;
    struct sandbox_filter filter; /* for what a job has in common with a sandbox */
    const char *id_prefix;
    char position[ID_MAX + 1];
    size_t scanned_bytes;
};

static bool matches(const struct listing *listing, const struct job_record *job)
{
    struct sandbox_record sandbox = {.spec = job->spec.sandbox};
    return (listing->states == 0 || (listing->states & STATE_BIT(job->state)) != 0) &&
           sandbox_matches(&sandbox, &listing->filter);
}

static void read_more(struct listing *listing);

static void on_records(void *context, const redisReply *reply, const struct error *err)
{
    struct listing *listing = context;
    struct page *page = listing->page;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    for (size_t i = 0; i < reply->elements; i++) {
        struct error damage;
        AUTO_FREE struct job_record *job =
            redis_decode(job_record_type(), reply->element[i], &damage);
        if (job == NULL) {
            request_fail(page->request, &damage);
            return;
        }
        bool is_match = matches(listing, job);
        if (listing->scanned_bytes > SCAN_BYTES_MAX ||
            (is_match && json_array_size(page->items) == page->limit)) {
            page_send(page, listing->position);
            return;
        }
        if (is_match) {
            page_add(page, view_job(job));
        }
        listing->scanned_bytes += reply->element[i]->len;
        text_store(listing->position, sizeof(listing->position), job->id);
    }
    if (reply->elements == 0) {
        page_send(page, NULL);
    } else {
        read_more(listing);
    }
}

static void read_more(struct listing *listing)
{
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_TENANT_JOBS, listing->page->request->tenant);
    redis_addf(&arguments, "(%s", listing->position);
    redis_addf(&arguments, "[%s", listing->id_prefix);
    redis_add(&arguments, KEY_JOB);
    redis_eval(cluster.redis, job_page_lua, 1, &arguments, on_records, listing);
}

static bool read_filter(struct request *request, struct listing *listing, struct error *err)
{
    if (!native_read_filter(request, &listing->filter, job_state_parse, &listing->states, err)) {
        return false;
    }
    const char *batch = request_query(request, "batch");
    if (batch != NULL && !id_is_valid(batch, BATCH_ID_PREFIX)) {
        return error_invalid(err, "batch", "batch must be a batch's id");
    }
    const char *uuid = batch != NULL ? text_after(batch, BATCH_ID_PREFIX) : "";
    int stem = batch != NULL ? (int)strlen(uuid) - BATCH_INDEX_DIGITS : 0;
    listing->id_prefix = request_keep(request, text_format(JOB_ID_PREFIX "%.*s", stem, uuid));
    return true;
}

static void handle_list(struct request *request)
{
    struct error err;
    struct listing *listing = REQUEST_NEW(request, struct listing);
    listing->page = page_open(request, &err);
    if (listing->page == NULL || !read_filter(request, listing, &err)) {
        request_fail(request, &err);
        return;
    }
    AUTO_FREE char *top = text_format("%s~", listing->id_prefix); /* sorts after every digit */
    const char *after = listing->page->after;
    text_store(listing->position, sizeof(listing->position),
               after != NULL && strcmp(after, top) < 0 ? after : top);
    read_more(listing);
}

const struct route job_list_routes[] = {
    {"GET", "/v1/jobs", .handle = handle_list},
    {0},
};
