/* http-parser splits the head. It gets all of it at once, so no name or value arrives in pieces.
 * Debian builds it without its strict checks, and the checks here make up for those. */
#include "head.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    STATUS_MAX = 599,
    VERSION_LENGTH = sizeof("HTTP/1.1") - 1,
    STOP = -1,   /* from a callback of http-parser: fail */
    NO_BODY = 2, /* from on_headers_complete: go no further */
};

struct parse {
    struct http_head *head;
    struct bytes name;
    bool complete;
    bool refused; /* by us, so `err` is filled */
    struct error *err;
};

static int on_target(http_parser *parser, const char *text, size_t size)
{
    struct parse *parse = parser->data;
    free(parse->head->target);
    parse->head->target = text_of_bytes(BYTES_OF(text, size));
    return 0;
}

static int on_name(http_parser *parser, const char *text, size_t size)
{
    struct parse *parse = parser->data;
    parse->name = BYTES_OF(text, size);
    return 0;
}

static bool add_header(struct parse *parse, struct bytes value)
{
    if (!header_is_token(parse->name)) {
        return error_set(parse->err, ERR_INVALID, "a header's name is malformed");
    }
    if (parse->head->headers.count == HTTP_HEADER_COUNT_MAX) {
        return error_set(parse->err, ERR_TOO_LARGE, "there are more than %d headers",
                         HTTP_HEADER_COUNT_MAX);
    }
    header_list_add(&parse->head->headers, parse->name, header_trim(value));
    return true;
}

static int on_value(http_parser *parser, const char *text, size_t size)
{
    struct parse *parse = parser->data;
    parse->refused = !add_header(parse, BYTES_OF(text, size));
    return parse->refused ? STOP : 0;
}

static int on_complete(http_parser *parser)
{
    struct parse *parse = parser->data;
    parse->complete = true;
    return NO_BODY;
}

static bool is_version(const char *text)
{
    return strncmp(text, "HTTP/1.1", VERSION_LENGTH) == 0 ||
           strncmp(text, "HTTP/1.0", VERSION_LENGTH) == 0;
}

static bool check_start_line(enum http_direction direction, struct bytes text, struct error *err)
{
    const uint8_t *end = memchr(text.data, '\r', text.size);
    AUTO_FREE char *line = text_of_bytes(BYTES_OF(text.data, (size_t)(end - text.data)));
    if (direction == HTTP_RESPONSES) {
        return is_version(line) ||
               error_set(err, ERR_INVALID, "the status line does not begin with HTTP/1.1 or 1.0");
    }
    const char *target = strchr(line, ' ');
    const char *version = target == NULL ? NULL : strchr(target + 1, ' ');
    if (version == NULL || strchr(line, '\t') != NULL || strlen(version + 1) != VERSION_LENGTH ||
        !is_version(version + 1)) {
        return error_set(err, ERR_INVALID, "the request line is not METHOD TARGET HTTP/1.1 or 1.0");
    }
    return true;
}

static bool read_length(const char *text, struct http_head *head, struct error *err)
{
    uint64_t length = 0;
    if (header_list_count(&head->headers, "content-length") > 1 ||
        !text_to_number(text, INT64_MAX, &length)) {
        return error_set(err, ERR_INVALID, "Content-Length is not a single number");
    }
    head->content_length = (int64_t)length;
    return true;
}

static bool read_framing(enum http_direction direction, struct http_head *head, struct error *err)
{
    const char *length = header_list_get(&head->headers, "content-length");
    const char *coding = header_list_get(&head->headers, "transfer-encoding");
    if (coding == NULL) {
        head->content_length = direction == HTTP_REQUESTS ? 0 : HTTP_STREAMED;
        return length == NULL || read_length(length, head, err);
    }
    if (length != NULL) {
        return error_set(err, ERR_INVALID, "Content-Length and Transfer-Encoding are both given");
    }
    if (strcasecmp(coding, "chunked") != 0 || head->is_http_1_0 ||
        header_list_count(&head->headers, "transfer-encoding") > 1) {
        return error_set(err, ERR_INVALID, "Transfer-Encoding may only be chunked, in HTTP/1.1");
    }
    head->chunked = true;
    head->content_length = HTTP_STREAMED;
    return true;
}

static bool explain(enum http_errno code, struct error *err)
{
    switch (code) {
    case HPE_UNEXPECTED_CONTENT_LENGTH:
        return error_set(err, ERR_INVALID,
                         "Content-Length is repeated, or given with Transfer-Encoding");
    case HPE_OK:
        return error_set(err, ERR_INVALID, "the head is malformed");
    default:
        return error_set(err, ERR_INVALID, "%s", http_errno_description(code));
    }
}

bool http_head_parse(enum http_direction direction, struct bytes text, struct http_head *head,
                     struct error *err)
{
    static const http_parser_settings callbacks = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_complete,
    };
    if (!check_start_line(direction, text, err)) {
        return false;
    }
    struct parse parse = {.head = head, .err = err};
    http_parser parser = {.data = &parse};
    http_parser_init(&parser, direction == HTTP_REQUESTS ? HTTP_REQUEST : HTTP_RESPONSE);
    size_t parsed = http_parser_execute(&parser, &callbacks, (const char *)text.data, text.size);
    if (parse.refused) {
        return false;
    }
    /* At the last byte http-parser refuses a length beside any header whose name only begins with
     * Transfer-Encoding. read_framing makes that check on whole names. */
    bool doubts_framing =
        parser.http_errno == HPE_UNEXPECTED_CONTENT_LENGTH && parsed + 1 == text.size;
    if (!doubts_framing &&
        (!parse.complete || parsed != text.size || parser.http_errno != HPE_OK)) {
        return explain(HTTP_PARSER_ERRNO(&parser), err);
    }
    if (direction == HTTP_REQUESTS) {
        head->method = text_copy(http_method_str(parser.method));
    } else if (parser.status_code < HTTP_STATUS_CONTINUE || parser.status_code > STATUS_MAX) {
        return error_set(err, ERR_INVALID, "there is no status %d", parser.status_code);
    }
    head->status = parser.status_code;
    head->is_http_1_0 = parser.http_minor == 0;
    head->keep_alive =
        !header_list_has_token(&head->headers, "connection", "close") &&
        (!head->is_http_1_0 || header_list_has_token(&head->headers, "connection", "keep-alive"));
    return read_framing(direction, head, err);
}

void http_head_free(struct http_head *head)
{
    free(head->method);
    free(head->target);
    header_list_free(&head->headers);
    *head = (struct http_head){0};
}

bool http_status_has_body(int status)
{
    return status >= HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT &&
           status != HTTP_STATUS_NOT_MODIFIED;
}
