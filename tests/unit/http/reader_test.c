#include <inttypes.h>

#include "common/http/reader.h"
#include "splits.h"

#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
#define CHUNKED_HEAD "[POST / -1 keep transfer-encoding=chunked]"

static void describe_head(const struct http_head *head, struct buffer *out)
{
    buffer_printf(out, "[%s %s %" PRId64 " %s", head->method, head->target, head->content_length,
                  head->keep_alive ? "keep" : "close");
    for (size_t i = 0; i < head->headers.count; i++) {
        buffer_printf(out, " %s=%s", head->headers.items[i].name, head->headers.items[i].value);
    }
    buffer_append_text(out, "]");
}

static void transcribe(struct pieces *pieces, struct buffer *out)
{
    struct http_reader reader = {.direction = HTTP_REQUESTS};
    struct bytes input = NO_BYTES;
    struct bytes body;
    struct error err;
    enum http_event event = HTTP_EVENT_NEED_MORE;
    while (event != HTTP_EVENT_FAILED &&
           (event != HTTP_EVENT_NEED_MORE || next_piece(pieces, &input))) {
        event = http_reader_next(&reader, &input, &body, &err);
        if (event == HTTP_EVENT_HEAD) {
            describe_head(&reader.head, out);
        } else if (event == HTTP_EVENT_BODY) {
            buffer_append(out, body);
        } else if (event == HTTP_EVENT_END) {
            buffer_append_text(out, "[end]");
        } else if (event == HTTP_EVENT_FAILED) {
            buffer_append_text(out, err.code == ERR_TOO_LARGE ? "[too large]" : "[invalid]");
        }
    }
    http_reader_free(&reader);
}

static const char PIPELINE[] =
    "\r\nPUT /a?b=c HTTP/1.1\r\nContent-Length: 2\r\nX_Y:\t padded \r\nEmpty:\r\n\r\nhi" CHUNKED
    "3;note=1\r\na\r\n\r\n00A\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"
    "GET / HTTP/1.1\r\nConnection: x, Close\r\n\r\n";

static void reads_pipelined_requests(void **state)
{
    assert_every_split(transcribe, LITERAL(PIPELINE),
                       "[PUT /a?b=c 2 keep content-length=2 x_y=padded empty=]hi[end]" CHUNKED_HEAD
                       "a\r\n0123456789[end]"
                       "[GET / 0 close connection=x, Close][end]");
}

static void reads_damaged_requests_alike_at_any_split(void **state)
{
    assert_damage_is_read_alike(transcribe, LITERAL(PIPELINE));
}

static void takes_no_longer_name_for_transfer_encoding(void **state)
{
    assert_every_split(
        transcribe,
        LITERAL("PUT / HTTP/1.1\r\nTransfer-Encoding-Hint: a\r\nContent-Length: 2\r\n\r\nhi"),
        "[PUT / 2 keep transfer-encoding-hint=a content-length=2]hi[end]");
}

static void keeps_http_1_0_alive_only_if_asked(void **state)
{
    assert_every_split(
        transcribe,
        LITERAL("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\nGET / HTTP/1.0\r\n\r\n"),
        "[GET / 0 keep connection=Keep-Alive][end][GET / 0 close][end]");
}

static void reads_the_body_of_a_request_that_offers_an_upgrade(void **state)
{
    assert_every_split(
        transcribe,
        LITERAL(
            "PUT / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx"),
        "[PUT / 1 keep connection=upgrade upgrade=h2c content-length=1]x[end]");
}

static void refuses_malformed_request_lines(void **state)
{
    static const char *const lines[] = {
        "GET /",           "GET / HTTP/2.0",   "GET / HTTP/1.2",    "GET / HXXX/1.1",
        "GET  / HTTP/1.1", "GET / HTTP/1.1 ",  " GET / HTTP/1.1",   "GET /a b HTTP/1.1",
        "get / HTTP/1.1",  "GET /\t HTTP/1.1", "GET /\f HTTP/1.1",  "GET / HTTP/1.1\nA: b",
        "GET  HTTP/1.1",   "\x16\x03\x01",     "GET /\ra HTTP/1.1", "GET a HTTP/1.1",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        AUTO_FREE char *request = text_format("%s\r\n\r\n", lines[i]);
        assert_every_split(transcribe, bytes_of_text(request), "[invalid]");
    }
}

static void refuses_headers_that_could_be_read_two_ways(void **state)
{
    static const char *const headers[] = {
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: 1, 1",
        "Content-Length: +1",
        "Content-Length: -1",
        "Content-Length: 0x1",
        "Content-Length: 1 1",
        "Content-Length:",
        "Content-Length: 9223372036854775808",
        "Content-Length : 1",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: identity",
        "Transfer-Encoding: chunkedx",
        "Transfer-Encoding:",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "A: b\r\n folded",
        "A: b\r\n\tfolded: c",
        "A: b\nC: d",
        "A: b\rC: d",
        "A: \x7f",
        "A b: c",
        "A\xc3\xa9: b",
        ": b",
        "no colon",
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        AUTO_FREE char *request = text_format("POST / HTTP/1.1\r\n%s\r\n\r\n", headers[i]);
        assert_every_split(transcribe, bytes_of_text(request), "[invalid]");
    }
    assert_every_split(transcribe, LITERAL("GET / HTTP/1.1\r\nA: b\0c\r\n\r\n"), "[invalid]");
    assert_every_split(transcribe, LITERAL("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"),
                       "[invalid]");
}

static void refuses_malformed_chunks(void **state)
{
    static const char *const bodies[] = {
        "\r\n",    "g\r\n",   "-1\r\n",     "0x1\r\n",           " 1\r\n",
        "1\n",     "1 2\r\n", "1;a\nb\r\n", "0\r\nnone\r\n\r\n", "10000000000000000\r\n",
        "0\r\n\n",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        AUTO_FREE char *request = text_format(CHUNKED "%s", bodies[i]);
        assert_every_split(transcribe, bytes_of_text(request), CHUNKED_HEAD "[invalid]");
    }
    assert_every_split(transcribe, LITERAL(CHUNKED "1\r\nabc0\r\n\r\n"), CHUNKED_HEAD "a[invalid]");
}

static char *read_repeated(const char *start, const char *repeated, size_t count, const char *end)
{
    AUTO_BUFFER request = {0};
    buffer_append_text(&request, start);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&request, repeated);
    }
    buffer_append_text(&request, end);
    return transcript_of_whole(transcribe, buffer_bytes(&request));
}

static void bounds_the_size_of_a_head(void **state)
{
    size_t room = HTTP_HEAD_SIZE_MAX - strlen("GET / HTTP/1.1\r\n\r\n");
    AUTO_FREE char *largest = read_repeated("GET /", "a", room, " HTTP/1.1\r\n\r\n");
    assert_contains(largest, "[end]");
    AUTO_FREE char *larger = read_repeated("GET /", "a", room + 1, " HTTP/1.1\r\n\r\n");
    assert_string_equal(larger, "[too large]");
}

static void bounds_the_number_of_headers(void **state)
{
    const char *line = "GET / HTTP/1.1\r\n";
    AUTO_FREE char *most = read_repeated(line, "a: b\r\n", HTTP_HEADER_COUNT_MAX, "\r\n");
    assert_contains(most, "[end]");
    AUTO_FREE char *more = read_repeated(line, "a: b\r\n", HTTP_HEADER_COUNT_MAX + 1, "\r\n");
    assert_string_equal(more, "[too large]");
}

static void bounds_extensions_and_trailers(void **state)
{
    AUTO_FREE char *extension = read_repeated(CHUNKED "1;", "a", HTTP_HEAD_SIZE_MAX, "");
    assert_string_equal(extension, CHUNKED_HEAD "[invalid]");
    AUTO_FREE char *trailers = read_repeated(CHUNKED "0\r\n", "a: b\r\n", HTTP_HEAD_SIZE_MAX, "");
    assert_string_equal(trailers, CHUNKED_HEAD "[invalid]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_pipelined_requests),
        cmocka_unit_test(reads_damaged_requests_alike_at_any_split),
        cmocka_unit_test(takes_no_longer_name_for_transfer_encoding),
        cmocka_unit_test(keeps_http_1_0_alive_only_if_asked),
        cmocka_unit_test(reads_the_body_of_a_request_that_offers_an_upgrade),
        cmocka_unit_test(refuses_malformed_request_lines),
        cmocka_unit_test(refuses_headers_that_could_be_read_two_ways),
        cmocka_unit_test(refuses_malformed_chunks),
        cmocka_unit_test(bounds_the_size_of_a_head),
        cmocka_unit_test(bounds_the_number_of_headers),
        cmocka_unit_test(bounds_extensions_and_trailers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
