/*   the body ──▶ `compressed` ──gzip──▶ `plain` ──multipart──▶ one file at a time, to the guest
 *
 * pump() moves bytes along until it runs dry, and asks for more of the body; or until it must wait
 * for the guest, and pauses the body. So each buffer holds one piece at most. A file's end is sent
 * only once it is known to be whole, and until then the guest keeps the old one. */
#include "upload.h"

#include <string.h>
#include <strings.h>

#include "common/core/text.h"
#include "common/http/gzip.h"
#include "common/http/multipart.h"
#include "envd_views.h"
#include "files/call.h"
#include "files/rules.h"

enum {
    FILES_PER_UPLOAD_MAX = 10000,
    /* Of a form's bytes since the last of a file's. Nothing else would slow a gzip bomb there. */
    SKIPPED_SIZE_MAX = 1 * MIB,
};

enum wait {
    WAIT_NONE,
    WAIT_FOR_ROOM,
    WAIT_FOR_COMMIT,
};

struct upload {
    struct request *request;
    struct file_write_request model;
    struct gzip_reader *gzip; /* or NULL */
    struct multipart *form;   /* or NULL */
    struct buffer compressed;
    struct buffer plain;
    size_t skipped_size;
    bool body_has_ended;
    struct file_session *file; /* NULL between files */
    enum wait wait;
    json_t *written;
};

static void pump(struct upload *upload);

/* ---- One file ---- */

static void on_room(struct request *request)
{
    struct upload *upload = request->state;
    if (upload->wait == WAIT_FOR_ROOM) {
        upload->wait = WAIT_NONE;
        pump(upload);
    }
}

static void on_committed(struct request *request, const void *entry)
{
    struct upload *upload = request->state;
    upload->file = NULL;
    if (upload->wait != WAIT_FOR_COMMIT) {
        request_refuse(request, ERR_PROTOCOL, "the guest ended a file before its last byte");
        return;
    }
    json_array_append_new(upload->written, envd_view_written(entry));
    upload->wait = WAIT_NONE;
    pump(upload);
}

static void on_write_failed(struct request *request, const struct error *err)
{
    struct upload *upload = request->state;
    upload->file = NULL;
    request_fail(request, err);
}

static bool begin_file(struct upload *upload, const char *filename, struct error *err)
{
    static const struct file_call call = {
        .method = METHOD_WRITE_FILE,
        .on_reply = on_committed,
        .on_failure = on_write_failed,
    };
    struct file_write_request write = upload->model;
    if (text_is_empty(write.file.path)) {
        write.file.path = filename;
    } else if (json_array_size(upload->written) > 0) {
        return error_invalid(err, "path", "with path in the query, a form may hold only one file");
    }
    if (text_is_empty(write.file.path)) {
        return error_invalid(err, "path", "path is required, in the query or as a form's filename");
    }
    if (json_array_size(upload->written) == FILES_PER_UPLOAD_MAX) {
        return error_set(err, ERR_TOO_LARGE, "the form has more than %d files",
                         FILES_PER_UPLOAD_MAX);
    }
    if (!file_check_place(&write.file, "path", err)) {
        return false;
    }
    upload->file = file_upload_begin(upload->request, &call, &write, on_room);
    return true;
}

static void write_file(struct upload *upload, struct bytes bytes)
{
    if (upload->file != NULL && !file_upload_write(upload->file, bytes)) {
        upload->wait = WAIT_FOR_ROOM;
    }
}

static void end_file(struct upload *upload)
{
    if (upload->file != NULL) {
        file_upload_end(upload->file);
        upload->wait = WAIT_FOR_COMMIT;
    }
}

/* ---- The pump ---- */

static bool inflate_some(struct upload *upload, struct error *err)
{
    if (upload->gzip == NULL || upload->plain.size > 0) {
        return true;
    }
    struct bytes input = buffer_bytes(&upload->compressed);
    struct bytes block = NO_BYTES;
    if (!gzip_read(upload->gzip, &input, &block, err)) {
        return false;
    }
    buffer_append(&upload->plain, block);
    buffer_consume(&upload->compressed, upload->compressed.size - input.size);
    return true;
}

static bool take_event(struct upload *upload, enum multipart_event event, struct bytes data,
                       struct error *err)
{
    if (event == MULTIPART_PART) {
        const struct multipart_part *part = multipart_part(upload->form);
        return !text_equal(part->name, "file") || begin_file(upload, part->filename, err);
    }
    if (event == MULTIPART_DATA) {
        write_file(upload, data);
    } else if (event == MULTIPART_PART_END) {
        end_file(upload);
    }
    return event != MULTIPART_FAILED;
}

/* Takes one step with what `plain` holds. Sets `*is_dry` if there was none to take. */
static bool read_plain(struct upload *upload, bool *is_dry, struct error *err)
{
    struct bytes input = buffer_bytes(&upload->plain);
    struct bytes data = input;
    enum multipart_event event = input.size > 0 ? MULTIPART_DATA : MULTIPART_NEED_MORE;
    if (upload->form != NULL) {
        event = multipart_next(upload->form, &input, &data, err);
    } else {
        input = NO_BYTES;
    }
    *is_dry = event == MULTIPART_NEED_MORE && upload->plain.size == 0;
    if (!take_event(upload, event, data, err)) {
        return false;
    }
    size_t used = upload->plain.size - input.size;
    buffer_consume(&upload->plain, used);
    upload->skipped_size = upload->file != NULL ? 0 : upload->skipped_size + used;
    return upload->skipped_size <= SKIPPED_SIZE_MAX ||
           error_set(err, ERR_INVALID, "the form has more than %d bytes outside parts named 'file'",
                     SKIPPED_SIZE_MAX);
}

static void conclude(struct upload *upload)
{
    struct error err;
    if ((upload->gzip != NULL && !gzip_finish(upload->gzip, &err)) ||
        (upload->form != NULL && !multipart_finish(upload->form, &err))) {
        request_fail(upload->request, &err);
    } else if (upload->file != NULL) {
        end_file(upload);
    } else if (json_array_size(upload->written) == 0) {
        request_refuse(upload->request, ERR_INVALID, "the form has no part named 'file'");
    } else {
        request_reply(upload->request, 200, json_incref(upload->written));
    }
}

static void pump(struct upload *upload)
{
    bool is_dry = false;
    while (upload->wait == WAIT_NONE && !is_dry) {
        struct error err;
        if (!inflate_some(upload, &err) || !read_plain(upload, &is_dry, &err)) {
            request_fail(upload->request, &err);
            return;
        }
    }
    if (!is_dry) {
        http_pause(upload->request->exchange);
    } else if (upload->body_has_ended) {
        conclude(upload);
    } else {
        http_resume(upload->request->exchange);
    }
}

/* ---- The client's side ---- */

static void on_body(void *context, struct bytes bytes)
{
    struct upload *upload = context;
    buffer_append(upload->gzip != NULL ? &upload->compressed : &upload->plain, bytes);
    pump(upload);
}

static void on_body_end(void *context)
{
    struct upload *upload = context;
    upload->body_has_ended = true;
    pump(upload);
}

static void on_gone(void *context)
{
    struct upload *upload = context;
    request_abort(upload->request);
}

static void release(void *context)
{
    AUTO_FREE struct upload *upload = context;
    file_upload_cancel(upload->file);
    gzip_reader_free(upload->gzip);
    multipart_free(upload->form);
    buffer_free(&upload->compressed);
    buffer_free(&upload->plain);
    json_decref(upload->written);
}

static bool choose_decoders(struct upload *upload, struct error *err)
{
    static const char raw_type[] = "application/octet-stream";
    const char *encoding = request_header(upload->request, "content-encoding");
    if (encoding != NULL && strcasecmp(encoding, "gzip") == 0) {
        upload->gzip = gzip_reader_new();
    } else if (encoding != NULL && strcasecmp(encoding, "identity") != 0) {
        return error_set(err, ERR_BAD_MEDIA_TYPE, "Content-Encoding must be gzip or identity");
    }
    const char *type = request_header(upload->request, "content-type");
    if (type != NULL && strncasecmp(type, raw_type, strlen(raw_type)) == 0) {
        return begin_file(upload, NULL, err);
    }
    upload->form = multipart_new(type, err);
    return upload->form != NULL || error_wrap(err, "the body is not %s", raw_type);
}

void envd_upload(struct request *request, const struct file_write_request *model)
{
    static const struct http_handler handler = {on_body, on_body_end, .on_gone = on_gone};
    struct upload *upload = NEW(struct upload);
    *upload = (struct upload){.request = request, .model = *model, .written = json_array()};
    request_defer(request, release, upload);
    request->state = upload;
    struct error err;
    if (!choose_decoders(upload, &err)) {
        request_fail(request, &err);
        return;
    }
    http_set_handler(request->exchange, &handler, upload);
    http_resume(request->exchange);
}
