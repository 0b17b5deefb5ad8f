#include "client.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/text.h"
#include "writer.h"

enum {
    INTERIM_RESPONSES_MAX = 16,
};

bool http_is_forwardable(const struct http_header *headers, size_t count, const char *name)
{
    struct header_list list = {(struct http_header *)headers, count};
    return !header_is_hop_by_hop(name) && !header_list_has_token(&list, "connection", name);
}

static bool is_one_word(const char *text)
{
    return header_is_value(bytes_of_text(text)) && strpbrk(text, " \t") == NULL;
}

bool http_client_check(const struct http_client_request *request, struct error *err)
{
    if (!header_is_token(bytes_of_text(request->method)) || request->target[0] != '/' ||
        !is_one_word(request->target) || !is_one_word(request->host) ||
        (request->upgrade != NULL && !header_is_value(bytes_of_text(request->upgrade)))) {
        return error_set(err, ERR_INVALID, "the method, target, host or upgrade is malformed");
    }
    for (size_t i = 0; i < request->header_count; i++) {
        if (!header_is_token(bytes_of_text(request->headers[i].name)) ||
            !header_is_value(bytes_of_text(request->headers[i].value))) {
            return error_set(err, ERR_INVALID, "a header is malformed");
        }
    }
    return true;
}

bool http_client_sends(const struct http_client_request *request, const char *name)
{
    return !text_equal(name, "host") && !text_equal(name, "expect") &&
           http_is_forwardable(request->headers, request->header_count, name);
}

/* For these, some servers insist on a length even when it is zero. */
static bool usually_has_body(const char *method)
{
    return text_equal(method, "POST") || text_equal(method, "PUT") || text_equal(method, "PATCH");
}

bool http_client_declares_length(const struct http_client_request *request)
{
    return request->content_length > 0 ||
           (request->content_length == 0 && usually_has_body(request->method));
}

static void append_framing(const struct http_client_request *request, struct buffer *out)
{
    if (request->content_length == HTTP_STREAMED) {
        http_append_header(out, "transfer-encoding", "chunked");
    } else if (http_client_declares_length(request)) {
        buffer_printf(out, "content-length: %" PRId64 "\r\n", request->content_length);
    }
    if (request->expects_continue) {
        http_append_header(out, "expect", "100-continue");
    }
    if (request->wants_trailers) {
        http_append_header(out, "te", "trailers");
        http_append_header(out, "connection", "TE");
    }
    if (request->upgrade != NULL) {
        http_append_header(out, "connection", "Upgrade");
        http_append_header(out, "upgrade", request->upgrade);
    } else if (!request->keep_alive) {
        http_append_header(out, "connection", "close");
    }
}

bool http_client_start(struct http_client *client, const struct http_client_request *request,
                       struct buffer *out, struct error *err)
{
    if (!http_client_check(request, err)) {
        return false;
    }
    client->reader.direction = HTTP_RESPONSES;
    client->reader.answers_head = text_equal(request->method, "HEAD");
    client->unsent = request->content_length;
    client->asked_to_upgrade = request->upgrade != NULL;
    client->asked_to_keep_alive = request->keep_alive;

    buffer_printf(out, "%s %s HTTP/1.1\r\n", request->method, request->target);
    http_append_header(out, "host", request->host);
    for (size_t i = 0; i < request->header_count; i++) {
        if (http_client_sends(request, request->headers[i].name)) {
            http_append_header(out, request->headers[i].name, request->headers[i].value);
        }
    }
    append_framing(request, out);
    buffer_append_text(out, "\r\n");
    return true;
}

void http_client_write(struct http_client *client, struct bytes bytes, struct buffer *out)
{
    if (client->upgraded) {
        buffer_append(out, bytes);
    } else if (client->unsent != HTTP_STREAMED) {
        bytes.size = MIN(bytes.size, (uint64_t)client->unsent);
        client->unsent -= (int64_t)bytes.size;
        buffer_append(out, bytes);
    } else if (bytes.size > 0) {
        http_append_chunk(out, bytes);
    }
}

void http_client_finish(struct http_client *client, struct buffer *out)
{
    if (client->unsent == HTTP_STREAMED && !client->upgraded) {
        http_append_chunk(out, NO_BYTES);
        client->unsent = 0;
    }
}

static bool accept_head(struct http_client *client, struct error *err)
{
    int status = client->reader.head.status;
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        if (!client->asked_to_upgrade) {
            return error_set(err, ERR_PROTOCOL, "it switches protocols unasked");
        }
        client->upgraded = true;
        client->reader.state = READER_UNTIL_CLOSE;
    }
    client->was_told_to_continue |= status == HTTP_STATUS_CONTINUE;
    client->has_head = client->upgraded || status >= HTTP_STATUS_OK;
    return client->has_head || ++client->interim_responses <= INTERIM_RESPONSES_MAX ||
           error_set(err, ERR_PROTOCOL, "over %d interim responses come first",
                     INTERIM_RESPONSES_MAX);
}

enum http_event http_client_read(struct http_client *client, struct bytes *input,
                                 struct bytes *body, struct error *err)
{
    while (!client->response_ended) {
        enum http_event event = http_reader_next(&client->reader, input, body, err);
        if (event == HTTP_EVENT_FAILED || (event == HTTP_EVENT_HEAD && !accept_head(client, err))) {
            client->reader.state = READER_FAILED;
            error_set(err, ERR_PROTOCOL, "the response is not valid HTTP: %s", err->message);
            return HTTP_EVENT_FAILED;
        }
        if (client->has_head || event == HTTP_EVENT_NEED_MORE) {
            client->response_ended = event == HTTP_EVENT_END;
            return event;
        }
    }
    return HTTP_EVENT_END;
}

bool http_client_on_closed(const struct http_client *client, struct error *err)
{
    enum http_reader_state state = client->reader.state;
    if (!client->has_head) {
        return error_set(err, ERR_PROTOCOL, "the server closed the connection without an answer");
    }
    return client->response_ended || state == READER_COMPLETE || state == READER_UNTIL_CLOSE ||
           error_set(err, ERR_PROTOCOL, "the server closed the connection in mid-response");
}

bool http_client_can_reuse(const struct http_client *client)
{
    /* A server may answer a body of known length before our own source has said that it is over. */
    return client->unsent == 0 && client->response_ended && client->asked_to_keep_alive &&
           client->reader.head.keep_alive;
}

void http_client_free(struct http_client *client)
{
    http_reader_free(&client->reader);
    *client = (struct http_client){0};
}
