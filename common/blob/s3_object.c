#include "s3_object.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "range_file.h"
#include "s3_call.h"

struct caller {
    blob_fn got;
    done_fn done;
    void *context;
    size_t length;
};

static void on_got(void *context, const struct fetch_response *response, const struct error *err)
{
    AUTO_FREE struct caller *caller = context;
    struct error excess;
    if (err != NULL) {
        caller->got(caller->context, NO_BYTES, err->code == ERR_BAD_RANGE ? NULL : err);
    } else if (response->is_cut_short || response->body.size > caller->length) {
        error_set(&excess, ERR_PROTOCOL, "the blob store sent more than the range asked for");
        caller->got(caller->context, NO_BYTES, &excess);
    } else {
        caller->got(caller->context, response->body, NULL);
    }
}

void s3_get(const char *url, uint64_t offset, size_t length, blob_fn done, void *context)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.got = done, .context = context, .length = length};
    AUTO_FREE char *range =
        text_format("Range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + length - 1);
    struct s3_request request = {"GET", url, .range = range, .response_size = length};
    s3_call(&request, on_got, caller);
}

static void on_put(void *context, const struct fetch_response *response, const struct error *err)
{
    AUTO_FREE struct caller *caller = context;
    caller->done(caller->context, err);
}

void s3_put(const char *url, struct bytes bytes, done_fn done, void *context)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.done = done, .context = context};
    s3_call(&(struct s3_request){"PUT", url, .body = bytes}, on_put, caller);
}

/* ---- From a file, a part at a time ---- */

struct upload {
    struct blob_grant *grant;
    char *path;
    size_t parts_sent;
    struct buffer part;
    bool has_more; /* after this part */
    struct buffer manifest;
    struct error failure;
    done_fn done;
    void *context;
};

static void finish(void *context, const struct error *err)
{
    AUTO_FREE struct upload *upload = context;
    upload->done(upload->context, err);
    free(upload->grant);
    free(upload->path);
    buffer_free(&upload->part);
    buffer_free(&upload->manifest);
}

static void on_aborted(void *context, const struct fetch_response *response,
                       const struct error *err)
{
    struct upload *upload = context;
    finish(upload, &upload->failure);
}

/* Parts that are never joined would take up room unseen. */
static void fail(struct upload *upload, const struct error *err)
{
    if (text_is_empty(upload->grant->abort_url)) {
        finish(upload, err);
        return;
    }
    upload->failure = *err;
    s3_call(&(struct s3_request){.method = "DELETE", .url = upload->grant->abort_url}, on_aborted,
            upload);
}

static void on_joined(void *context, const struct fetch_response *response, const struct error *err)
{
    if (err != NULL) {
        fail(context, err);
    } else {
        finish(context, NULL);
    }
}

static bool read_part(void *context, struct error *err)
{
    struct upload *upload = context;
    const struct blob_grant *grant = upload->grant;
    size_t size = grant->part_urls.count > 0 ? grant->part_size : BLOB_PART_SIZE;
    buffer_consume(&upload->part, upload->part.size);
    if (!file_read_range(upload->path, upload->parts_sent * size, size + 1, &upload->part, err)) {
        return false;
    }
    upload->has_more = upload->part.size > size;
    upload->part.size -= upload->has_more ? 1 : 0;
    return !upload->has_more || upload->parts_sent + 1 < grant->part_urls.count ||
           error_set(err, ERR_TOO_LARGE, "%s is larger than its grant allows", upload->path);
}

static void send_part(void *context, const struct error *err);

static void on_part_sent(void *context, const struct fetch_response *response,
                         const struct error *err)
{
    struct upload *upload = context;
    if (err != NULL) {
        fail(upload, err);
        return;
    }
    buffer_printf(&upload->manifest, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>",
                  ++upload->parts_sent, response->etag);
    if (upload->has_more) {
        work_run(read_part, send_part, upload);
        return;
    }
    buffer_append_text(&upload->manifest, "</CompleteMultipartUpload>");
    s3_call(
        &(struct s3_request){"POST", upload->grant->url, .body = buffer_bytes(&upload->manifest)},
        on_joined, upload);
}

static void send_part(void *context, const struct error *err)
{
    struct upload *upload = context;
    const struct blob_grant *grant = upload->grant;
    struct bytes part = buffer_bytes(&upload->part);
    if (err != NULL) {
        fail(upload, err);
    } else if (grant->part_urls.count == 0) {
        s3_put(grant->url, part, finish, upload);
    } else {
        const char *url = grant->part_urls.items[upload->parts_sent];
        s3_call(&(struct s3_request){"PUT", url, .body = part}, on_part_sent, upload);
    }
}

void s3_upload(const struct blob_grant *grant, const char *path, done_fn done, void *context)
{
    struct upload *upload = NEW(struct upload);
    upload->grant = MESSAGE_COPY(blob_grant, grant);
    upload->path = text_copy(path);
    upload->done = done;
    upload->context = context;
    buffer_append_text(&upload->manifest, "<CompleteMultipartUpload>");
    work_run(read_part, send_part, upload);
}
