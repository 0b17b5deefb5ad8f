/* Reading what the server sends. */
#include "unit.h"

#include <sys/param.h>

#include "api/answer.h"
#include "api/events.h"
#include "api/handshake.h"
#include "api/sandbox.h"
#include "api/server.h"
#include "common/core/memory.h"
#include "process/capture.h"
#include "process/frame.h"

static struct error err;

static void record_event(void *context, struct bytes data, const char *id)
{
    buffer_printf(context, "<%s|%.*s>", id, (int)data.size, (const char *)data.data);
}

static void events_survive_any_cut(void **state)
{
    struct bytes stream = bytes_of_text(": alive\n\nevent: a\nid: 7\ndata: one\n\n"
                                        "data:two\r\ndata: lines\r\n\r\nid: 9\ndata: unfinished\n");
    for (size_t piece = 1; piece <= stream.size; piece++) {
        AUTO_BUFFER seen = {0};
        struct event_parser parser = {.on_event = record_event, .context = &seen};
        for (size_t at = 0; at < stream.size; at += piece) {
            struct bytes bytes = BYTES_OF(stream.data + at, MIN(piece, stream.size - at));
            assert_true(event_parser_feed(&parser, bytes, &err));
        }
        event_parser_reset(&parser);
        assert_string_equal(buffer_text(&seen), "<7|one><|two\nlines>");
    }
}

static void frames_give_their_data_however_it_is_spelled(void **state)
{
    const char *good[] = {
        "{\"data_base64\":\"Pz8/\",\"seq\":1}",
        "{\"seq\":1, \"data_base64\": \"Pz8/\"}",
        "{\"seq\":1,\"data_base64\":\"Pz8\\/\"}",
        "{\"a\":\"\\\"data_base64\\\":\\\"AAAA\",\"seq\":1,\"data_base64\":\"Pz8/\"}",
    };
    const char *bad[] = {"", "[]", "{\"data_base64\":\"Pz8/", "{\"data_base64\":\"Pz8\"}"};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        AUTO_BUFFER data = {0};
        json_auto_t *frame = frame_parse(bytes_of_text(good[i]), &data, &err);
        assert_int_equal(answer_number(frame, "seq"), 1);
        assert_string_equal(buffer_text(&data), "???");
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        AUTO_BUFFER data = {0};
        assert_null(frame_parse(bytes_of_text(bad[i]), &data, &err));
    }
}

static enum error_code refusal_of(long status, const char *body)
{
    assert_false(answer_refusal(status, bytes_of_text(body), &err));
    return err.code;
}

static void refusals_keep_their_meaning(void **state)
{
    assert_int_equal(
        refusal_of(409, "{\"code\":\"conflict\",\"message\":\"m\",\"retryable\":true}"), ERR_BUSY);
    assert_int_equal(refusal_of(404,
                                "{\"error\":{\"code\":\"not_found\",\"message\":\"m\","
                                "\"details\":[{\"key\":\"resource\",\"value\":\"program\"}]}}"),
                     ERR_NO_PROGRAM);
    assert_int_equal(refusal_of(503, "{\"code\":\"new\",\"message\":\"m\",\"retryable\":true}"),
                     ERR_NOT_READY);
    refusal_of(409, "{\"code\":\"conflict\",\"message\":\"m\",\"details\":["
                    "{\"key\":\"reason\",\"value\":\"sandbox_not_running\"},"
                    "{\"key\":\"state\",\"value\":\"stopped\"},"
                    "{\"key\":\"wake\",\"value\":\"POST /v1/sandboxes/x:start\"}]}");
    assert_string_equal(err.message, "the sandbox is stopped: start it with `warren start`");
    assert_int_equal(refusal_of(502, "<html>"), ERR_NOT_READY);
    assert_int_equal(refusal_of(404, "<html>"), ERR_PROTOCOL);
    assert_contains(err.message, "is it a Warren server?");
}

static void a_handshake_needs_its_proof(void **state)
{
    AUTO_BUFFER request = {0};
    struct handshake handshake = handshake_begin("https://a.test:1/x/y", "t", "A: b", &request);
    assert_contains(buffer_text(&request), "GET /x/y HTTP/1.1\r\nHost: a.test:1\r\n");
    assert_contains(buffer_text(&request), "\r\nA: b\r\n\r\n");

    const char *head = "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n";
    AUTO_BUFFER received = {0};
    buffer_append_text(&received, head);
    assert_int_equal(handshake_read(&handshake, &received, &err), HANDSHAKE_INCOMPLETE);
    buffer_printf(&received, "Sec-WebSocket-Accept: %s\r\n\r\nframes", handshake.proof);
    assert_int_equal(handshake_read(&handshake, &received, &err), HANDSHAKE_ACCEPTED);
    assert_string_equal(buffer_text(&received), "frames");

    AUTO_BUFFER unproven = {0};
    buffer_printf(&unproven, "%s\r\n", head);
    assert_int_equal(handshake_read(&handshake, &unproven, &err), HANDSHAKE_FAILED);
}

static void sandboxes_are_picked_by_name_before_id(void **state)
{
    json_auto_t *sandboxes =
        json_pack("[{s:s, s:s}, {s:s, s:n}, {s:s, s:s}]", "id", "sbx_ab1", "name", "worker", "id",
                  "sbx_ab2", "name", "id", "sbx_cd3", "name", "ab1");
    struct id id;
    const char *cases[][2] = {{"ab1", "sbx_cd3"}, {"sbx_ab1", "sbx_ab1"}, {"ab2", "sbx_ab2"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(sandbox_pick(sandboxes, cases[i][0], &id, &err));
        assert_string_equal(id.text, cases[i][1]);
    }
    assert_false(sandbox_pick(sandboxes, "ab", &id, &err));
    assert_contains(err.message, "fits 2 sandboxes");
    assert_false(sandbox_pick(sandboxes, "wroker", &id, &err));
    assert_contains(err.message, "did you mean `worker`?");

    json_auto_t *only = json_pack("[{s:s}]", "id", "sbx_ab1");
    assert_false(sandbox_pick(only, "", &id, &err));
    assert_false(sandbox_pick(only, "s", &id, &err));
}

static void a_capture_keeps_head_and_tail(void **state)
{
    AUTO_FREE char *filler = NEW_ARRAY(char, CAPTURE_MAX / 2);
    memset(filler, '.', CAPTURE_MAX / 2);
    struct excerpt capture = {.limit = CAPTURE_MAX};
    excerpt_add(&capture, bytes_of_text("head"));
    excerpt_add(&capture, BYTES_OF(filler, CAPTURE_MAX / 2));
    excerpt_add(&capture, BYTES_OF(filler, CAPTURE_MAX / 2));
    excerpt_add(&capture, bytes_of_text("tail"));
    json_auto_t *result = json_object();
    capture_finish(&capture, "out", result);
    assert_int_equal(answer_number(result, "out_dropped_bytes"), 8);
    assert_memory_equal(answer_text(result, "out"), "head.", 5);
    assert_string_equal(answer_text(result, "out") + CAPTURE_MAX - 5, ".tail");
}

int main(void)
{
    static char url[] = "http://warren.test";
    server.url = url;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_survive_any_cut),
        cmocka_unit_test(frames_give_their_data_however_it_is_spelled),
        cmocka_unit_test(refusals_keep_their_meaning),
        cmocka_unit_test(a_handshake_needs_its_proof),
        cmocka_unit_test(sandboxes_are_picked_by_name_before_id),
        cmocka_unit_test(a_capture_keeps_head_and_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
