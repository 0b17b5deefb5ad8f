/* A body goes to the blob store a piece at a time, and the client waits while a piece is written.
 * The upload is busy whenever a call or a write is under way, and ends only when it is not. */
#include <inttypes.h>

#include "cluster/cluster.h"
#include "common/blob/object.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "sources.h"
#include "templates.h"
#include "web/claims.h"
#include "web/json.h"

#define UPLOAD_SIZE_MAX ((uint64_t)BLOB_PARTS_MAX * BLOB_PART_SIZE)

struct upload {
    struct request *request;
    struct upload_request wish;
    reply_fn done;
    struct hasher *hasher; /* NULL if the name is no digest */
    struct blob_writer *writer;
    struct buffer received;
    struct buffer piece;
    bool is_busy;
    bool has_all;
    bool is_last;
    bool client_gone;
};

static void upload_free(void *context)
{
    struct upload *upload = context;
    hasher_free(upload->hasher);
    blob_writer_close(upload->writer);
    buffer_free(&upload->received);
    buffer_free(&upload->piece);
}

static void advance(struct upload *upload);

static void on_written(void *context, const struct error *err)
{
    struct upload *upload = context;
    buffer_free(&upload->piece);
    if (err != NULL) {
        request_fail(upload->request, err);
    } else if (upload->is_last) {
        cluster_call(CALL_END_UPLOAD, &upload->wish, 0, upload->done, upload->request);
    } else {
        upload->is_busy = false;
        advance(upload);
    }
}

static void write_piece(struct upload *upload, size_t size)
{
    upload->is_busy = true;
    upload->piece = upload->received;
    upload->received = (struct buffer){0};
    buffer_append(&upload->received, bytes_after(buffer_bytes(&upload->piece), size));
    http_pause(upload->request->exchange);
    blob_writer_put(upload->writer, BYTES_OF(upload->piece.data, size), upload->is_last, on_written,
                    upload);
}

static void advance(struct upload *upload)
{
    if (upload->is_busy) {
        return;
    }
    size_t piece_size = blob_writer_piece_size(upload->writer);
    if (upload->client_gone) {
        request_refuse(upload->request, ERR_CANCELED, "the upload broke off");
    } else if (upload->received.size > piece_size) {
        write_piece(upload, piece_size);
    } else if (!upload->has_all) {
        http_resume(upload->request->exchange);
    } else if (upload->hasher != NULL &&
               !text_equal(hasher_finish(upload->hasher).hex, upload->wish.hex)) {
        request_refuse(upload->request, ERR_INVALID, "the body's SHA-256 is not %s",
                       upload->wish.hex);
    } else {
        upload->is_last = true;
        write_piece(upload, upload->received.size);
    }
}

static void on_body(void *context, struct bytes bytes)
{
    struct upload *upload = context;
    if (upload->hasher != NULL) {
        hasher_add(upload->hasher, bytes);
    }
    buffer_append(&upload->received, bytes);
    advance(upload);
}

static void on_body_end(void *context)
{
    ((struct upload *)context)->has_all = true;
    advance(context);
}

static void on_gone(void *context)
{
    ((struct upload *)context)->client_gone = true;
    advance(context);
}

static void on_grant(void *context, const void *grant, const struct error *err)
{
    static const struct http_handler handler = {on_body, on_body_end, .on_gone = on_gone};
    struct upload *upload = context;
    if (err != NULL) {
        request_fail(upload->request, err);
        return;
    }
    upload->writer = blob_writer_open(grant);
    http_set_handler(upload->request->exchange, &handler, upload);
    advance(upload);
}

static bool admit(struct request *request, struct error *err)
{
    int64_t size = request->http->content_length;
    if (size <= 0) {
        return error_set(err, ERR_INVALID, "an upload needs a Content-Length, and not 0");
    }
    if ((uint64_t)size > UPLOAD_SIZE_MAX) {
        return error_set(err, ERR_TOO_LARGE, "an upload may have %" PRIu64 " MiB",
                         UPLOAD_SIZE_MAX / MIB);
    }
    return request_claim_stream(request, err) &&
           request_claim_memory(request, size < BLOB_PART_SIZE ? (size_t)size : BLOB_PART_SIZE,
                                err);
}

void upload_receive(struct request *request, const char *hex, bool is_digest, reply_fn done)
{
    struct error err;
    if (!admit(request, &err)) {
        request_fail(request, &err);
        return;
    }
    struct upload *upload = REQUEST_NEW(request, struct upload);
    upload->request = request;
    upload->wish =
        (struct upload_request){request->tenant, hex, (uint64_t)request->http->content_length};
    upload->done = done;
    upload->hasher = is_digest ? hasher_new() : NULL;
    request_defer(request, upload_free, upload);
    cluster_call(CALL_BEGIN_UPLOAD, &upload->wish, 0, on_grant, upload);
}

/* ---- The native routes ---- */

static void on_stored(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    request_reply(request, 200,
                  json_pack("{s:s, s:o}", "digest", request_parameter(request, "upload_digest"),
                            "size_bytes",
                            json_of_number(((const struct object_record *)reply)->size)));
}

static void handle_upload(struct request *request)
{
    struct error err;
    const char *hex = upload_hex(request_parameter(request, "upload_digest"), "digest", &err);
    if (hex == NULL) {
        request_fail(request, &err);
    } else if (request->route->body == BODY_STREAMED) {
        upload_receive(request, hex, true, on_stored);
    } else {
        cluster_call(CALL_FIND_UPLOAD, &(struct upload_request){request->tenant, hex, 0}, 0,
                     on_stored, request);
    }
}

const struct route upload_routes[] = {
    {"GET", "/v1/uploads/{upload_digest}", .handle = handle_upload},
    {"PUT", "/v1/uploads/{upload_digest}", .handle = handle_upload, .body = BODY_STREAMED},
    {0},
};
