#include "download.h"

#include <time.h>

#include "common/core/text.h"
#include "common/http/range.h"

enum {
    MS_PER_SECOND = 1000,
};

struct download {
    struct request *request;
    struct stream *stream;
    struct file_read_request read;
    const char *range; /* the header, if it is to be honoured */
    bool is_archive;
    bool measuring; /* a range depends on the size, so a first read asks only for that */
    bool started;
};

static void open_stream(struct download *download, enum method method, const void *message);

static void release(void *context)
{
    struct download *download = context;
    struct error over;
    error_set(&over, ERR_CANCELED, "the download is over");
    stream_close(download->stream, &over);
}

void download_start(struct http_exchange *exchange, int status, const char *content_type,
                    int64_t length)
{
    http_add_header(exchange, "content-type", content_type);
    http_add_header(exchange, "content-security-policy", "sandbox");
    http_add_header(exchange, "x-content-type-options", "nosniff");
    http_add_header(exchange, "cache-control", "no-store");
    http_start(exchange, status, length);
}

static void start(struct download *download, int status, int64_t length)
{
    const char *type = download->is_archive ? "application/x-tar" : "application/octet-stream";
    download_start(download->request->exchange, status, type, length);
    download->started = true;
}

static void add_last_modified(struct http_exchange *exchange, uint64_t unix_ms)
{
    char text[sizeof("Thu, 01 Jan 1970 00:00:00 GMT")];
    time_t seconds = (time_t)(unix_ms / MS_PER_SECOND);
    struct tm parts;
    if (gmtime_r(&seconds, &parts) != NULL &&
        strftime(text, sizeof(text), "%a, %d %b %Y %T GMT", &parts) > 0) {
        http_add_header(exchange, "last-modified", text);
    }
}

static void on_measured(struct download *download, uint64_t size)
{
    struct http_range range = http_range_select(download->range, size);
    if (range.status == 416) {
        http_add_header(download->request->exchange, "content-range", range.content_range);
        request_refuse(download->request, ERR_BAD_RANGE, "the range lies beyond the file's end");
        return;
    }
    download->measuring = false;
    download->read.offset = range.offset;
    download->read.length = range.status == 206 ? range.length : 0;
    release(download);
    open_stream(download, METHOD_READ_FILE, &download->read);
}

static void on_span(struct download *download, const struct file_span *span)
{
    struct request *request = download->request;
    if (span->size > INT64_MAX || span->length > span->size) {
        request_refuse(request, ERR_PROTOCOL, "the guest gave a file an impossible size");
        return;
    }
    if (download->measuring) {
        on_measured(download, span->size);
        return;
    }
    struct http_range range = http_range_select(download->range, span->size);
    if (download->range != NULL && (range.offset != span->offset || range.length != span->length)) {
        request_refuse(request, ERR_BUSY, "the file's size changed as it was being opened");
        return;
    }
    if (range.status == 206) {
        http_add_header(request->exchange, "content-range", range.content_range);
    }
    add_last_modified(request->exchange, span->modified_at);
    start(download, range.status, (int64_t)span->length);
    if (text_equal(request->http->method, "HEAD")) {
        request_finish(request);
    }
}

static void on_data(struct download *download, struct bytes bytes)
{
    struct request *request = download->request;
    if (!download->started) {
        start(download, 200, HTTP_STREAMED);
    }
    if (text_equal(request->http->method, "HEAD")) {
        request_finish(request);
    } else if (!http_write(request->exchange, bytes)) {
        stream_pause(download->stream);
    }
}

static void on_part(void *context, const struct part *part)
{
    struct download *download = context;
    if (part->kind == PART_SPAN && !download->started && !download->is_archive) {
        on_span(download, part->message);
    } else if (part->kind == PART_DATA && (download->started || download->is_archive)) {
        on_data(download, part->bytes);
    }
}

static void on_end(void *context, const struct error *err)
{
    struct download *download = context;
    if (download->started && err == NULL) {
        request_finish(download->request);
    } else if (download->started) {
        request_abort(download->request);
    } else if (err != NULL) {
        request_fail(download->request, err);
    } else {
        request_refuse(download->request, ERR_PROTOCOL, "the guest ended a read with no answer");
    }
}

static void on_client_drain(void *context)
{
    struct download *download = context;
    stream_resume(download->stream);
}

static void on_client_gone(void *context)
{
    struct download *download = context;
    request_abort(download->request);
}

static void open_stream(struct download *download, enum method method, const void *message)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    download->stream = guest_open(download->request->guest, method, message);
    stream_set_handler(download->stream, &handler, download);
}

static struct download *download_new(struct request *request)
{
    static const struct http_handler handler = {.on_drain = on_client_drain,
                                                .on_gone = on_client_gone};
    struct download *download = REQUEST_NEW(request, struct download);
    download->request = request;
    request_defer(request, release, download);
    http_set_handler(request->exchange, &handler, download);
    return download;
}

void download_file(struct request *request, const struct file_place *file)
{
    struct download *download = download_new(request);
    download->read.file =
        *(struct file_place *)request_keep(request, MESSAGE_COPY(file_place, file));
    /* A file has no validator that If-Range could match, and then the whole is the right answer. */
    if (request_header(request, "if-range") == NULL) {
        download->range = request_header(request, "range");
    }
    download->measuring = download->range != NULL;
    download->read.offset = download->measuring ? UINT64_MAX : 0;
    http_add_header(request->exchange, "accept-ranges", "bytes");
    open_stream(download, METHOD_READ_FILE, &download->read);
}

void download_span(struct request *request, const struct file_read_request *read)
{
    open_stream(download_new(request), METHOD_READ_FILE, read);
}

void download_archive(struct request *request, const struct pack_request *pack)
{
    struct download *download = download_new(request);
    download->is_archive = true;
    open_stream(download, METHOD_PACK, pack);
}
