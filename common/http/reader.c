/* Everything but a body's data is gathered into lines, and each line is checked before anything
 * interprets it. Chunks are framed here rather than by http-parser, which accepts any two bytes
 * after a chunk and a bare LF in an extension: both are ways to smuggle a request. */
#include "reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CRLF_LENGTH = 2,
    CHUNK_LINE_MAX = 4 * KIB,
    CHUNK_DIGITS_MAX = 16,
    HEXADECIMAL = 16,
};

static bool check_line(struct bytes line, struct error *err)
{
    if (line.size < CRLF_LENGTH || line.data[line.size - CRLF_LENGTH] != '\r') {
        return error_set(err, ERR_INVALID, "a line ends in LF without CR");
    }
    if (!header_is_value(BYTES_OF(line.data, line.size - CRLF_LENGTH))) {
        return error_set(err, ERR_INVALID, "a line holds a control character");
    }
    if (isblank(line.data[0])) {
        return error_set(err, ERR_INVALID, "a line is folded, or begins with a space");
    }
    return true;
}

static void forget_lines(struct http_reader *reader)
{
    buffer_consume(&reader->lines, reader->lines.size);
    reader->line_start = 0;
}

static enum http_reader_state first_state_of_body(const struct http_reader *reader)
{
    const struct http_head *head = &reader->head;
    if (reader->direction == HTTP_RESPONSES &&
        (reader->answers_head || !http_status_has_body(head->status))) {
        return READER_COMPLETE;
    }
    if (head->content_length == HTTP_STREAMED) {
        return head->chunked ? READER_CHUNK_SIZE : READER_UNTIL_CLOSE;
    }
    return head->content_length == 0 ? READER_COMPLETE : READER_DATA;
}

static bool end_head(struct http_reader *reader, struct error *err)
{
    http_head_free(&reader->head);
    header_list_free(&reader->trailers);
    if (!http_head_parse(reader->direction, buffer_bytes(&reader->lines), &reader->head, err)) {
        return false;
    }
    reader->state = first_state_of_body(reader);
    reader->remaining = reader->state == READER_DATA ? (uint64_t)reader->head.content_length : 0;
    buffer_free(&reader->lines);
    reader->line_start = 0;
    return true;
}

static bool on_head_line(struct http_reader *reader, struct bytes line, struct error *err)
{
    bool is_first = line.data == reader->lines.data;
    if (line.size == 0 && is_first) {
        forget_lines(reader); /* old clients send a blank line after a body */
        return true;
    }
    if (line.size == 0) {
        return end_head(reader, err);
    }
    return is_first || memchr(line.data, ':', line.size) != NULL ||
           error_set(err, ERR_INVALID, "a header has no colon");
}

static bool on_chunk_size(struct http_reader *reader, struct bytes line, struct error *err)
{
    const char *text = (const char *)line.data; /* its CR stops both scans */
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    struct bytes extension = header_trim(bytes_after(line, digits));
    if (digits == 0 || digits > CHUNK_DIGITS_MAX ||
        (extension.size > 0 && extension.data[0] != ';')) {
        return error_set(err, ERR_INVALID, "a chunk's size is malformed");
    }
    reader->remaining = strtoull(text, NULL, HEXADECIMAL);
    reader->state = reader->remaining == 0 ? READER_TRAILERS : READER_CHUNK_DATA;
    forget_lines(reader);
    return true;
}

/* A request's trailers are checked and dropped, so that none can pass for a header. */
static bool on_trailer(struct http_reader *reader, struct bytes line, struct error *err)
{
    if (line.size == 0) {
        reader->state = READER_COMPLETE;
        forget_lines(reader);
        return true;
    }
    const uint8_t *colon = memchr(line.data, ':', line.size);
    struct bytes name = BYTES_OF(line.data, colon == NULL ? 0 : (size_t)(colon - line.data));
    if (!header_is_token(name)) {
        return error_set(err, ERR_INVALID, "a trailer is malformed");
    }
    if (reader->direction == HTTP_RESPONSES && reader->trailers.count < HTTP_HEADER_COUNT_MAX) {
        header_list_add(&reader->trailers, name, header_trim(bytes_after(line, name.size + 1)));
    }
    return true;
}

static bool on_line(struct http_reader *reader, struct bytes line, struct error *err)
{
    switch (reader->state) {
    case READER_HEAD:
        return on_head_line(reader, line, err);
    case READER_CHUNK_SIZE:
        return on_chunk_size(reader, line, err);
    case READER_TRAILERS:
        return on_trailer(reader, line, err);
    default:
        reader->state = READER_CHUNK_SIZE;
        forget_lines(reader);
        return line.size == 0 || error_set(err, ERR_INVALID, "a chunk is longer than its size");
    }
}

static bool check_room(const struct http_reader *reader, size_t more, struct error *err)
{
    size_t size = reader->lines.size + more;
    if (reader->state == READER_HEAD) {
        return size <= HTTP_HEAD_SIZE_MAX ||
               error_set(err, ERR_TOO_LARGE, "the head is over %d bytes", HTTP_HEAD_SIZE_MAX);
    }
    return size <= (reader->state == READER_TRAILERS ? HTTP_HEAD_SIZE_MAX : CHUNK_LINE_MAX) ||
           error_set(err, ERR_INVALID, "the framing of a chunk is too long");
}

/* Takes input up to the end of a line, and acts on the line if it is whole. */
static bool read_line(struct http_reader *reader, struct bytes *input, struct error *err)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    size_t size = end == NULL ? input->size : (size_t)(end - input->data) + 1;
    if (!check_room(reader, size, err)) {
        return false;
    }
    buffer_append(&reader->lines, BYTES_OF(input->data, size));
    *input = bytes_after(*input, size);
    if (end == NULL) {
        /* So that a peer which speaks TLS, say, is not left to wait for the deadline. */
        return !iscntrl(reader->lines.data[0]) || reader->lines.data[0] == '\r' ||
               error_set(err, ERR_INVALID, "a line holds a control character");
    }
    struct bytes line = bytes_after(buffer_bytes(&reader->lines), reader->line_start);
    reader->line_start = reader->lines.size;
    return check_line(line, err) &&
           on_line(reader, BYTES_OF(line.data, line.size - CRLF_LENGTH), err);
}

static struct bytes read_data(struct http_reader *reader, struct bytes *input)
{
    struct bytes data = *input;
    if (reader->state != READER_UNTIL_CLOSE) {
        data.size = MIN(data.size, reader->remaining);
        reader->remaining -= data.size;
        if (reader->remaining == 0) {
            reader->state = reader->state == READER_DATA ? READER_COMPLETE : READER_CHUNK_END;
        }
    }
    *input = bytes_after(*input, data.size);
    return data;
}

enum http_event http_reader_next(struct http_reader *reader, struct bytes *input,
                                 struct bytes *body, struct error *err)
{
    if (reader->state == READER_FAILED) {
        error_set(err, ERR_INVALID, "an earlier message was malformed");
        return HTTP_EVENT_FAILED;
    }
    while (reader->state != READER_COMPLETE) {
        enum http_reader_state state = reader->state;
        if (input->size == 0) {
            return HTTP_EVENT_NEED_MORE;
        }
        if (state == READER_DATA || state == READER_CHUNK_DATA || state == READER_UNTIL_CLOSE) {
            *body = read_data(reader, input);
            return HTTP_EVENT_BODY;
        }
        if (!read_line(reader, input, err)) {
            reader->state = READER_FAILED;
            return HTTP_EVENT_FAILED;
        }
        if (state == READER_HEAD && reader->state != READER_HEAD) {
            return HTTP_EVENT_HEAD;
        }
    }
    reader->state = READER_HEAD;
    return HTTP_EVENT_END;
}

bool http_reader_is_in_head(const struct http_reader *reader)
{
    return reader->state == READER_HEAD && reader->lines.size > 0;
}

void http_reader_free(struct http_reader *reader)
{
    http_head_free(&reader->head);
    header_list_free(&reader->trailers);
    buffer_free(&reader->lines);
}
