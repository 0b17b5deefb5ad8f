/* A job's artifacts: its archive's index lists them, and each is a range of the archive. */
#include "common/blob/object.h"
#include "common/core/text.h"
#include "common/http/range.h"
#include "files/download.h"
#include "jobs.h"
#include "native/pages.h"
#include "web/claims.h"
#include "web/json.h"

enum {
    INDEX_MAX = JOB_ARTIFACTS_MAX * (GUEST_PATH_MAX + 64),
};

struct artifact_request {
    struct request *request;
    struct blob_grant *grant;
    struct blob_reader *reader;
};

static void release(void *context)
{
    AUTO_FREE struct artifact_request *asked = context;
    blob_reader_close(asked->reader);
    free(asked->grant);
}

static bool on_content(void *context, struct bytes bytes)
{
    const struct artifact_request *asked = context;
    return http_write(asked->request->exchange, bytes);
}

static void on_content_end(void *context, const struct error *err)
{
    const struct artifact_request *asked = context;
    request_finish(asked->request); /* which breaks off a response that is short */
}

static void on_drain(void *context)
{
    const struct artifact_request *asked = context;
    blob_reader_resume(asked->reader);
}

static void on_gone(void *context)
{
    const struct artifact_request *asked = context;
    request_abort(asked->request);
}

static void send_content(struct artifact_request *asked, const struct job_artifact *artifact)
{
    static const struct http_handler client = {.on_drain = on_drain, .on_gone = on_gone};
    static const struct blob_reader_handler store = {on_content, on_content_end};
    struct http_exchange *exchange = asked->request->exchange;
    struct http_range range =
        http_range_select(request_header(asked->request, "range"), artifact->size);
    if (!text_is_empty(range.content_range)) {
        http_add_header(exchange, "content-range", range.content_range);
    }
    if (range.status == error_kind_of(ERR_BAD_RANGE)->http_status) {
        request_refuse(asked->request, ERR_BAD_RANGE, "the artifact has no such range");
        return;
    }
    http_add_header(exchange, "accept-ranges", "bytes");
    download_start(exchange, range.status, "application/octet-stream", (int64_t)range.length);
    if (text_equal(asked->request->http->method, "HEAD")) {
        request_finish(asked->request);
        return;
    }
    asked->reader = blob_reader_open(asked->grant, artifact->offset + range.offset, range.length,
                                     &store, asked);
    http_set_handler(exchange, &client, asked);
}

static void send_list(struct request *request, struct job_artifact_list files)
{
    json_t *items = json_array();
    for (size_t i = 0; i < files.count; i++) {
        json_array_append_new(items,
                              json_pack("{s:o, s:o}", "path", json_of_text(files.items[i].name),
                                        "size", json_of_number(files.items[i].size)));
    }
    page_send_whole(request, items);
}

/* A name that is not UTF-8 is listed repaired, and answers to that spelling too. */
static bool is_named(const struct job_artifact *artifact, const char *name)
{
    json_auto_t *listed = json_of_text(artifact->name);
    return text_equal(name, artifact->name) || text_equal(name, json_string_value(listed));
}

static void answer(struct artifact_request *asked, struct job_artifact_list files)
{
    const char *encoded = request_parameter(asked->request, "path");
    if (encoded == NULL) {
        send_list(asked->request, files);
        return;
    }
    AUTO_FREE char *name = url_decode(bytes_of_text(encoded), false);
    for (size_t i = 0; i < files.count; i++) {
        if (is_named(&files.items[i], name)) {
            send_content(asked, &files.items[i]);
            return;
        }
    }
    request_refuse(asked->request, ERR_NOT_FOUND, "the job has no artifact '%.200s'", encoded);
}

static void on_index(void *context, struct bytes bytes, const struct error *err)
{
    struct artifact_request *asked = context;
    struct error damage;
    AUTO_FREE struct job_artifacts *index =
        err == NULL ? MESSAGE_DECODE(job_artifacts, bytes, &damage) : NULL;
    if (index == NULL) {
        request_fail(asked->request, err != NULL ? err : &damage);
    } else {
        answer(asked, index->files);
    }
}

static void read_index(struct request *request, const struct job_record *job)
{
    struct artifact_request *asked = NEW(struct artifact_request);
    asked->request = request;
    request_defer(request, release, asked);
    struct error err;
    if (!job_is_finished(job)) {
        request_refuse(request, ERR_CONFLICT, "%s is still %s", job->id,
                       job_state_name(job->state));
    } else if (job->result.artifact_count == 0 || job->result.index_size > INDEX_MAX) {
        answer(asked, (struct job_artifact_list){0});
    } else if (!request_claim_stream(request, &err) ||
               !request_claim_memory(request, job->result.index_size, &err) ||
               (asked->grant = job_archive_grant(job, &err)) == NULL) {
        request_fail(request, &err);
    } else {
        blob_get(asked->grant, job->result.index_offset, job->result.index_size, on_index, asked);
    }
}

static void handle_artifacts(struct request *request)
{
    with_job(request, read_index);
}

const struct route job_artifact_routes[] = {
    {"GET", JOB_PATH "/artifacts", .handle = handle_artifacts},
    {"GET", JOB_PATH "/artifacts/{path...}", .handle = handle_artifacts},
    {0},
};
