#include "common/http/client.h"
#include "splits.h"

static const struct http_client_request GET = {
    .method = "GET", .target = "/", .host = "h", .keep_alive = true};

static void transcribe(struct http_client_request request, struct pieces *pieces,
                       struct buffer *out)
{
    struct http_client client = {0};
    AUTO_BUFFER sent = {0};
    struct error err;
    assert_true(http_client_start(&client, &request, &sent, &err));
    http_client_finish(&client, &sent);

    struct bytes input = NO_BYTES;
    struct bytes body;
    enum http_event event = HTTP_EVENT_NEED_MORE;
    while (event != HTTP_EVENT_FAILED && event != HTTP_EVENT_END &&
           (event != HTTP_EVENT_NEED_MORE || next_piece(pieces, &input))) {
        event = http_client_read(&client, &input, &body, &err);
        if (event == HTTP_EVENT_HEAD) {
            buffer_printf(out, "[%d]", client.reader.head.status);
        } else if (event == HTTP_EVENT_BODY) {
            buffer_append(out, body);
        }
    }
    if (event == HTTP_EVENT_FAILED) {
        assert_int_equal(err.code, ERR_PROTOCOL);
        buffer_append_text(out, "[invalid]");
    } else if (!http_client_on_closed(&client, &err)) {
        buffer_append_text(out, "[cut]");
    } else {
        buffer_append_text(out, http_client_can_reuse(&client) ? "[reuse]" : "[close]");
    }
    http_client_free(&client);
}

static void after_get(struct pieces *pieces, struct buffer *out)
{
    transcribe(GET, pieces, out);
}

static void after_head(struct pieces *pieces, struct buffer *out)
{
    struct http_client_request request = GET;
    request.method = "HEAD";
    transcribe(request, pieces, out);
}

static void after_upgrade(struct pieces *pieces, struct buffer *out)
{
    struct http_client_request request = GET;
    request.upgrade = "websocket";
    transcribe(request, pieces, out);
}

static void reads_each_framing(void **state)
{
    static const char *const cases[][2] = {
        {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhiEXTRA", "[200]hi[reuse]"},
        {"HTTP/1.1 200\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
         "[200]hi[reuse]"},
        {"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi", "[200]hi[close]"},
        {"HTTP/1.1 404 \r\n\r\nuntil the close", "[404]until the close[close]"},
        {"HTTP/1.1 204 No Content\r\n\r\n", "[204][reuse]"},
        {"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", "[304][reuse]"},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n"
         "HTTP/1.1 201 Created\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
         "[201][close]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_every_split(after_get, bytes_of_text(cases[i][0]), cases[i][1]);
        assert_damage_is_read_alike(after_get, bytes_of_text(cases[i][0]));
    }
}

static void expects_no_body_after_head(void **state)
{
    assert_every_split(after_head, LITERAL("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
                       "[200][reuse]");
}

static void gives_the_bytes_after_an_upgrade_as_they_are(void **state)
{
    struct bytes response = LITERAL("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\n"
                                    "Upgrade: websocket\r\n\r\n\x81\x02hi\n");
    assert_every_split(after_upgrade, response, "[101]\x81\x02hi\n[close]");
    assert_every_split(after_get, response, "[invalid]");
}

static void notices_a_response_that_is_cut_short(void **state)
{
    static const char *const cases[][2] = {
        {"", "[cut]"},
        {"HTTP/1.1 100 Continue\r\n\r\n", "[cut]"},
        {"HTTP/1.1 200 OK\r\n", "[cut]"},
        {"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi", "[200]hi[cut]"},
        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", "[200]hi[cut]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_every_split(after_get, bytes_of_text(cases[i][0]), cases[i][1]);
    }
}

static void refuses_what_is_not_http(void **state)
{
    static const char *const heads[] = {
        "SSH-2.0-OpenSSH",
        "HTTP/2.0 200 OK",
        "HTTP/1.1 99 Low",
        "HTTP/1.1 600 High",
        "HTTP/1.1",
        "HTTP/1.1 2000 OK",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip",
        "HTTP/1.1 200 OK\r\nA: b\nSet-Cookie: c",
    };
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        AUTO_FREE char *response = text_format("%s\r\n\r\n", heads[i]);
        assert_every_split(after_get, bytes_of_text(response), "[invalid]");
    }
}

static void bounds_interim_responses(void **state)
{
    AUTO_BUFFER response = {0};
    for (int i = 0; i < 100; i++) {
        buffer_append_text(&response, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    AUTO_FREE char *transcript = transcript_of_whole(after_get, buffer_bytes(&response));
    assert_string_equal(transcript, "[invalid]");
}

static void assert_sends(struct http_client_request request, const char *body, const char *expected)
{
    struct http_client client = {0};
    AUTO_BUFFER sent = {0};
    struct error err;
    assert_true(http_client_start(&client, &request, &sent, &err));
    http_client_write(&client, NO_BYTES, &sent);
    http_client_write(&client, bytes_of_text(body), &sent);
    http_client_finish(&client, &sent);
    assert_string_equal(buffer_text(&sent), expected);
    http_client_free(&client);
}

static void frames_a_request_itself(void **state)
{
    static const struct http_header headers[] = {
        {"host", "outer"},
        {"connection", "X-Private"},
        {"x-private", "1"},
        {"content-length", "99"},
        {"transfer-encoding", "chunked"},
        {"upgrade", "h2c"},
        {"expect", "100-continue"},
        {"accept", "*/*"},
    };
    struct http_client_request request = {"PUT", "/a?b", "h",   headers, COUNT_OF(headers),
                                          2,     NULL,   false, false,   false};
    assert_sends(request, "hi, and too much",
                 "PUT /a?b HTTP/1.1\r\nhost: h\r\naccept: */*\r\ncontent-length: 2\r\n"
                 "connection: close\r\n\r\nhi");

    request = GET;
    request.content_length = HTTP_STREAMED;
    assert_sends(
        request, "hi",
        "GET / HTTP/1.1\r\nhost: h\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n");

    request = GET;
    request.upgrade = "websocket";
    assert_sends(request, "too early",
                 "GET / HTTP/1.1\r\nhost: h\r\nconnection: Upgrade\r\nupgrade: websocket\r\n\r\n");
}

static void refuses_to_send_what_could_split_a_request(void **state)
{
    static const struct http_header bad_value = {"a", "b\r\nc: d"};
    static const struct http_header bad_name = {"a b", "c"};
    const struct http_client_request requests[] = {
        {.method = "G T", .target = "/", .host = "h"},
        {.method = "GET", .target = "/ HTTP/1.1", .host = "h"},
        {.method = "GET", .target = "", .host = "h"},
        {.method = "GET", .target = "/", .host = "h\r\n"},
        {.method = "GET", .target = "/", .host = "h", .upgrade = "a\n"},
        {.method = "GET", .target = "/", .host = "h", .headers = &bad_value, .header_count = 1},
        {.method = "GET", .target = "/", .host = "h", .headers = &bad_name, .header_count = 1},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct http_client client = {0};
        struct buffer sent = {0};
        struct error err;
        assert_false(http_client_start(&client, &requests[i], &sent, &err));
        assert_int_equal(sent.size, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_framing),
        cmocka_unit_test(expects_no_body_after_head),
        cmocka_unit_test(gives_the_bytes_after_an_upgrade_as_they_are),
        cmocka_unit_test(notices_a_response_that_is_cut_short),
        cmocka_unit_test(refuses_what_is_not_http),
        cmocka_unit_test(bounds_interim_responses),
        cmocka_unit_test(frames_a_request_itself),
        cmocka_unit_test(refuses_to_send_what_could_split_a_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
