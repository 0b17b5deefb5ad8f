#include "ask.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/text.h"
#include "common/http/client.h"
#include "ports/access.h"
#include "web/claims.h"
#include "web/json.h"

enum {
    LINE_VALUES_MAX = 250000,
};

struct asking {
    struct request *request;
    const struct interpreter_reader *reader;
    struct stream *stream;
    struct http_client client;
    struct buffer line;
    size_t claimed; /* the most that the line has held */
};

static void release(void *context)
{
    AUTO_FREE struct asking *asking = context;
    struct error over;
    error_set(&over, ERR_CANCELED, "the request is over");
    stream_close(asking->stream, &over);
    http_client_free(&asking->client);
    buffer_free(&asking->line);
}

static bool is_refused(const struct asking *asking)
{
    return asking->client.reader.head.status >= HTTP_STATUS_MULTIPLE_CHOICES;
}

static bool explain_refusal(struct asking *asking, struct error *err)
{
    int status = asking->client.reader.head.status;
    enum error_code code = ERR_UPSTREAM;
    if (status == HTTP_STATUS_BAD_REQUEST) {
        code = ERR_INVALID;
    } else if (status == HTTP_STATUS_NOT_FOUND) {
        code = ERR_NOT_FOUND;
    } else if (status == HTTP_STATUS_TOO_MANY_REQUESTS) {
        code = ERR_QUOTA;
    }
    return error_set(err, code, "%s", buffer_text(&asking->line));
}

static bool end_line(struct asking *asking, struct error *err)
{
    struct bytes text = buffer_bytes(&asking->line);
    if (text.size == 0) {
        return true;
    }
    if (json_count_values(text) > LINE_VALUES_MAX) {
        return error_set(err, ERR_TOO_LARGE, "a result has more than %d values", LINE_VALUES_MAX);
    }
    json_auto_t *value = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (value == NULL) {
        /* Python's integers have no bound. */
        value = json_loadb((const char *)text.data, text.size,
                           JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    }
    buffer_consume(&asking->line, text.size);
    return value == NULL ? error_set(err, ERR_UPSTREAM, "the interpreter's answer is not JSON")
                         : asking->reader->on_line(asking->request, value, text.size, err);
}

static bool extend_line(struct asking *asking, struct bytes bytes, struct error *err)
{
    size_t size = asking->line.size + bytes.size;
    if (size > INTERPRETER_LINE_MAX) {
        return error_set(err, ERR_TOO_LARGE,
                         "a result is larger than %d bytes: write it to a file instead",
                         INTERPRETER_LINE_MAX);
    }
    if (size > asking->claimed &&
        !request_claim_memory(asking->request, size - asking->claimed, err)) {
        return false;
    }
    asking->claimed = MAX(asking->claimed, size);
    buffer_append(&asking->line, bytes);
    return true;
}

static bool take_body(struct asking *asking, struct bytes body, struct error *err)
{
    const uint8_t *end = NULL;
    while (!is_refused(asking) && (end = memchr(body.data, '\n', body.size)) != NULL) {
        size_t size = (size_t)(end - body.data);
        if (!extend_line(asking, BYTES_OF(body.data, size), err) || !end_line(asking, err)) {
            return false;
        }
        body = bytes_after(body, size + 1);
    }
    return extend_line(asking, body, err);
}

/* Sets `has_ended` once the whole answer has been read. */
static bool take_bytes(struct asking *asking, struct bytes bytes, bool *has_ended,
                       struct error *err)
{
    for (;;) {
        struct bytes body = NO_BYTES;
        switch (http_client_read(&asking->client, &bytes, &body, err)) {
        case HTTP_EVENT_NEED_MORE:
            return true;
        case HTTP_EVENT_HEAD:
            if (!is_refused(asking) && asking->reader->on_accepted != NULL) {
                asking->reader->on_accepted(asking->request);
            }
            break;
        case HTTP_EVENT_BODY:
            if (!take_body(asking, body, err)) {
                return false;
            }
            break;
        case HTTP_EVENT_END:
            *has_ended = true;
            return is_refused(asking) ? explain_refusal(asking, err) : end_line(asking, err);
        case HTTP_EVENT_FAILED:
            return false;
        }
    }
}

static void on_stream_end(void *context, const struct error *err)
{
    const struct asking *asking = context;
    struct error failure;
    if (err == NULL) {
        error_set(&failure, ERR_UPSTREAM, "the interpreter hung up before it had answered");
    } else if (err->code == ERR_PORT_CLOSED) {
        error_set(&failure, ERR_PRECONDITION,
                  "no code interpreter runs in this sandbox: create one from the template "
                  "code-interpreter-v1, or from one built on that");
    } else {
        failure = *err;
    }
    asking->reader->on_failure(asking->request, &failure);
}

static void on_part(void *context, const struct part *part)
{
    struct asking *asking = context;
    bool has_ended = false;
    struct error err;
    if (part->kind == PART_EOF) {
        on_stream_end(asking, NULL);
    } else if (part->kind == PART_DATA && !take_bytes(asking, part->bytes, &has_ended, &err)) {
        asking->reader->on_failure(asking->request, &err);
    } else if (has_ended) {
        asking->reader->on_end(asking->request);
    }
}

struct stream *interpreter_ask(struct request *request, const char *method, const char *path,
                               json_t *body, const struct interpreter_reader *reader)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_stream_end};
    struct asking *asking = NEW(struct asking);
    asking->request = request;
    asking->reader = reader;
    request_defer(request, release, asking);

    AUTO_BUFFER text = {0};
    if (body != NULL) {
        json_write(body, &text);
    }
    const struct http_client_request head = {
        .method = method,
        .target = path,
        .host = "localhost",
        .headers = &(struct http_header){HAS_ACCESS_HEADER, "true"},
        .header_count = 1,
        .content_length = (int64_t)text.size,
    };
    AUTO_BUFFER bytes = {0};
    struct error err;
    if (!http_client_start(&asking->client, &head, &bytes, &err)) {
        abort(); /* our callers encode the path */
    }
    http_client_write(&asking->client, buffer_bytes(&text), &bytes);
    http_client_finish(&asking->client, &bytes);

    asking->stream =
        guest_open(request->guest, METHOD_CONNECT, &(struct connect_request){INTERPRETER_PORT});
    stream_set_handler(asking->stream, &handler, asking);
    stream_send_data(asking->stream, buffer_bytes(&bytes));
    return asking->stream;
}
