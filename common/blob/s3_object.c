#include "s3_object.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "driver.h"
#include "range_file.h"
#include "s3_call.h"

enum {
    /* Joining parts can take minutes, in which a store sends nothing, or a few spaces. */
    JOIN_TIMEOUT_MS = 15 * 60 * 1000,
    STATUS_PARTIAL_CONTENT = 206,
};

struct caller {
    blob_fn got;
    done_fn done;
    void *context;
    uint64_t offset;
    size_t length;
};

/* HTTP lets a server, or a proxy before it, ignore a range and send the object from its start. */
static bool is_range_asked_for(const struct caller *caller, const struct fetch_response *response)
{
    bool begins_right = response->status == STATUS_PARTIAL_CONTENT || caller->offset == 0 ||
                        response->body.size == 0;
    return begins_right && !response->is_cut_short && response->body.size <= caller->length;
}

static void on_got(void *context, const struct fetch_response *response, const struct error *err)
{
    AUTO_FREE struct caller *caller = context;
    struct error excess;
    if (err != NULL) {
        caller->got(caller->context, NO_BYTES, err->code == ERR_BAD_RANGE ? NULL : err);
    } else if (!is_range_asked_for(caller, response)) {
        error_set(&excess, ERR_PROTOCOL, "the blob store sent more than the range asked for");
        caller->got(caller->context, NO_BYTES, &excess);
    } else {
        caller->got(caller->context, response->body, NULL);
    }
}

void s3_get(const char *url, uint64_t offset, size_t length, blob_fn done, void *context)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.got = done, .context = context, .offset = offset, .length = length};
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

/* ---- A part at a time ---- */

struct writing {
    struct blob_writer *writer;
    bool is_last;
    done_fn done;
    void *context;
};

static void end_writing(void *context, const struct fetch_response *response,
                        const struct error *err)
{
    AUTO_FREE struct writing *writing = context;
    writing->writer->is_whole = writing->is_last && err == NULL;
    writing->done(writing->context, err);
}

static void on_part_sent(void *context, const struct fetch_response *response,
                         const struct error *err)
{
    struct writing *writing = context;
    struct blob_writer *writer = writing->writer;
    if (err == NULL) {
        AUTO_FREE char *etag = fetch_header(response, "ETag");
        buffer_printf(&writer->note, "%s<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>",
                      writer->pieces == 0 ? "<CompleteMultipartUpload>" : "", writer->pieces + 1,
                      etag);
        writer->pieces++;
    }
    if (err != NULL || !writing->is_last) {
        end_writing(writing, NULL, err);
        return;
    }
    buffer_append_text(&writer->note, "</CompleteMultipartUpload>");
    struct s3_request join = {
        .method = "POST",
        .url = writer->grant->url,
        .body = buffer_bytes(&writer->note),
        .result = "CompleteMultipartUploadResult",
        .timeout_ms = JOIN_TIMEOUT_MS,
    };
    s3_call(&join, end_writing, writing);
}

static bool refuse_excess(void *context, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE, "the object is larger than its grant allows");
}

void s3_write(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
              void *context)
{
    const struct texts *parts = &writer->grant->part_urls;
    if (!is_last && writer->pieces + 1 >= parts->count) {
        work_run(refuse_excess, done, context);
        return;
    }
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){writer, is_last, done, context};
    const char *url = parts->count == 0 ? writer->grant->url : parts->items[writer->pieces];
    s3_call(&(struct s3_request){"PUT", url, .body = piece},
            parts->count == 0 ? end_writing : on_part_sent, writing);
}

static void on_aborted(void *context, const struct fetch_response *response,
                       const struct error *err)
{
}

/* Parts that are never joined would take up room unseen. */
void s3_abandon(const struct blob_writer *writer)
{
    if (!text_is_empty(writer->grant->abort_url)) {
        s3_call(&(struct s3_request){.method = "DELETE", .url = writer->grant->abort_url},
                on_aborted, NULL);
    }
}

/* ---- From a file ---- */

struct upload {
    struct blob_writer *writer;
    char *path;
    uint64_t offset;
    struct buffer part;
    bool is_last;
    done_fn done;
    void *context;
};

static bool read_part(void *context, struct error *err)
{
    struct upload *upload = context;
    size_t size = blob_writer_piece_size(upload->writer);
    buffer_consume(&upload->part, upload->part.size);
    if (!file_read_range(upload->path, upload->offset, size + 1, &upload->part, err)) {
        return false;
    }
    upload->is_last = upload->part.size <= size;
    upload->part.size -= upload->is_last ? 0 : 1;
    upload->offset += size;
    return true;
}

static void send_part(void *context, const struct error *err);

static void go_on(void *context, const struct error *err)
{
    struct upload *upload = context;
    if (err == NULL && !upload->is_last) {
        work_run(read_part, send_part, upload);
        return;
    }
    blob_writer_close(upload->writer);
    upload->done(upload->context, err);
    free(upload->path);
    buffer_free(&upload->part);
    free(upload);
}

static void send_part(void *context, const struct error *err)
{
    struct upload *upload = context;
    if (err != NULL) {
        go_on(upload, err);
    } else {
        s3_write(upload->writer, buffer_bytes(&upload->part), upload->is_last, go_on, upload);
    }
}

void s3_upload(const struct blob_grant *grant, const char *path, done_fn done, void *context)
{
    struct upload *upload = NEW(struct upload);
    *upload =
        (struct upload){blob_writer_open(grant), text_copy(path), .done = done, .context = context};
    go_on(upload, NULL);
}
