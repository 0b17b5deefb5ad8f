/* The file and port methods over a real mux, in a folder of the host's. Only here do they run with
 * sanitizers, so these tests dwell on lifetimes: callers that leave at every stage. */
#include "unit.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/stream/mux.h"
#include "files/job.h"
#include "methods.h"
#include "sandbox/identity.h"

enum {
    LARGE = 3 * JOB_BATCH_MAX + 1,
    DEADLINE_SECONDS = 120,
};

struct call {
    struct stream *stream;
    struct buffer data;
    struct buffer names; /* of entries, events and changes, each followed by a space */
    struct buffer reply;
    bool acknowledged;
    bool ended;
    enum error_code code;
};

#define AUTO_CALL __attribute__((cleanup(call_free))) struct call

static char folder[] = "/tmp/warren-files-test-XXXXXX";
static struct mux *caller;
static struct mux *agent;
static struct timer *heartbeat;
static uint8_t large[LARGE];

#define RUN_UNTIL(condition)                    \
    while (!(condition)) {                      \
        uv_run(uv_default_loop(), UV_RUN_ONCE); \
    }

static void on_part(void *context, const struct part *part)
{
    struct call *call = context;
    if (part->kind == PART_DATA || part->kind == PART_REPLY) {
        buffer_append(part->kind == PART_DATA ? &call->data : &call->reply, part->bytes);
    } else if (part->kind == PART_ENTRY) {
        buffer_printf(&call->names, "%s ",
                      ((const struct file_entry *)part->message)->path + strlen(folder));
    } else if (part->kind == PART_EVENT) {
        const struct file_event *event = part->message;
        buffer_printf(&call->names, "%s:%s ", file_change_name(event->change), event->name);
    } else if (part->kind == PART_CHANGE) {
        buffer_printf(&call->names, "%s ", ((const struct changed_file *)part->message)->name);
    }
    call->acknowledged |= part->kind == PART_ACK;
}

static void on_end(void *context, const struct error *err)
{
    struct call *call = context;
    call->ended = true;
    call->code = err == NULL ? 0 : err->code;
}

static void call_free(struct call *call)
{
    stream_close(call->stream, NULL);
    buffer_free(&call->data);
    buffer_free(&call->names);
    buffer_free(&call->reply);
    *call = (struct call){0};
}

static void begin(struct call *call, enum method method, const void *request)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    call_free(call);
    call->stream = mux_open(caller, &(struct stream_opening){.method = method}, request);
    stream_set_handler(call->stream, &handler, call);
}

static enum error_code run(struct call *call, enum method method, const void *request,
                           struct bytes input)
{
    begin(call, method, request);
    stream_send_data(call->stream, input);
    stream_send(call->stream, PART_EOF, NO_BYTES);
    RUN_UNTIL(call->ended);
    return call->code;
}

/* A path in the test's folder. Each lasts for several further calls. */
static struct file_place at(const char *name)
{
    static char paths[8][sizeof(folder) + LABEL_MAX];
    static size_t next;
    char *path = paths[next++ % COUNT_OF(paths)];
    snprintf(path, sizeof(paths[0]), "%s/%s", folder, name);
    return (struct file_place){.path = path};
}

static void write_file(const char *name, struct bytes content)
{
    AUTO_CALL call = {0};
    struct file_write_request write = {at(name), .parents = true};
    assert_int_equal(run(&call, METHOD_WRITE_FILE, &write, content), 0);
}

static size_t open_descriptors(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    size_t count = 0;
    while (readdir(descriptors) != NULL) {
        count++;
    }
    closedir(descriptors);
    return count;
}

static void content_survives_a_write_an_archive_and_a_move(void **state)
{
    AUTO_CALL pack = {0};
    AUTO_CALL call = {0};
    write_file("from/sub/large", BYTES_OF(large, LARGE));
    assert_int_equal(symlink("sub", at("from/link").path), 0);
    assert_int_equal(
        run(&pack, METHOD_PACK, &(struct pack_request){.folder = at("from")}, NO_BYTES), 0);
    struct file_place copy = at("copy");
    assert_int_equal(run(&call, METHOD_UNPACK, &copy, buffer_bytes(&pack.data)), 0);
    struct file_move_request move = {at("copy"), at("to/moved").path, .parents = true};
    assert_int_equal(run(&call, METHOD_MOVE_FILE, &move, NO_BYTES), 0);

    run(&call, METHOD_LIST_FILES, &(struct file_list_request){.folder = at("to")}, NO_BYTES);
    assert_string_equal(buffer_text(&call.names),
                        "/to/moved /to/moved/link /to/moved/sub /to/moved/sub/large ");
    run(&call, METHOD_READ_FILE,
        &(struct file_read_request){at("to/moved/link/large"), .offset = 1}, NO_BYTES);
    assert_int_equal(call.data.size, LARGE - 1);
    assert_memory_equal(call.data.data, large + 1, LARGE - 1);

    assert_int_equal(run(&call, METHOD_UNPACK, &copy, BYTES_OF(large, LARGE)), ERR_INVALID);
    run(&call, METHOD_REMOVE_FILE, &(struct file_remove_request){at("to"), true}, NO_BYTES);
    assert_int_not_equal(access(at("to").path, F_OK), 0);
}

static void metadata_is_kept_or_replaced(void **state)
{
    const struct variable sets[] = {{"first", "1"}, {"second", ""}};
    const struct {
        struct file_write_request write;
        const char *expected;
    } steps[] = {
        {{at("tagged"), .set_metadata = true, .metadata = {&sets[0], 1}}, "first"},
        {{.file = at("tagged")}, "first"},
        {{at("tagged"), .set_metadata = true, .metadata = {&sets[1], 1}}, "second"},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AUTO_CALL call = {0};
        struct error err;
        assert_int_equal(run(&call, METHOD_WRITE_FILE, &steps[i].write, NO_BYTES), 0);
        AUTO_FREE struct file_entry *entry =
            MESSAGE_DECODE(file_entry, buffer_bytes(&call.reply), &err);
        assert_int_equal(entry->metadata.count, 1);
        assert_string_equal(entry->metadata.items[0].name, steps[i].expected);
    }
}

static void a_caller_may_leave_at_any_moment(void **state)
{
    AUTO_CALL tar = {0};
    write_file("leave/large", BYTES_OF(large, LARGE));
    run(&tar, METHOD_PACK, &(struct pack_request){.folder = at("leave")}, NO_BYTES);
    struct file_place place = at("leave");
    const struct {
        enum method method;
        const void *request;
    } calls[] = {
        {METHOD_READ_FILE, &(struct file_read_request){.file = at("leave/large")}},
        {METHOD_WRITE_FILE, &(struct file_write_request){.file = at("leave/large")}},
        {METHOD_LIST_FILES, &(struct file_list_request){.folder = place}},
        {METHOD_PACK, &(struct pack_request){.folder = place}},
        {METHOD_UNPACK, &place},
        {METHOD_WATCH, &(struct watch_request){place, .recursive = true}},
    };
    size_t descriptors = open_descriptors();
    for (int turns = 0; turns < 40; turns += 3) {
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            AUTO_CALL call = {0};
            begin(&call, calls[i].method, calls[i].request);
            stream_send_data(call.stream, BYTES_OF(tar.data.data, 2 * JOB_BATCH_MAX));
            for (int turn = 0; turn < turns; turn++) {
                uv_run(uv_default_loop(), UV_RUN_ONCE);
            }
        }
    }
    AUTO_CALL call = {0};
    run(&call, METHOD_LIST_FILES, calls[2].request, NO_BYTES);
    RUN_UNTIL(open_descriptors() == descriptors);
    run(&call, METHOD_LIST_FILES, calls[2].request, NO_BYTES);
    assert_string_equal(buffer_text(&call.names), "/leave/large ");
    run(&call, METHOD_READ_FILE, calls[0].request, NO_BYTES);
    assert_int_equal(call.data.size, LARGE);
}

static void a_poll_has_every_change_made_before_it(void **state)
{
    AUTO_CALL call = {0};
    struct error err;
    write_file("polled/old", NO_BYTES);
    struct watch_request watch = {at("polled"), .recursive = true, .with_entries = true};
    assert_int_equal(run(&call, METHOD_CREATE_WATCHER, &watch, NO_BYTES), 0);
    AUTO_FREE struct watcher_name *name =
        MESSAGE_DECODE(watcher_name, buffer_bytes(&call.reply), &err);

    assert_true(folder_make(at("polled/a/b").path, 0700, &err));
    assert_int_equal(rename(at("polled/old").path, at("polled/new").path), 0);
    run(&call, METHOD_POLL_WATCHER, name, NO_BYTES);
    assert_string_equal(buffer_text(&call.names), "created:a created:a/b renamed:old created:new ");
    write_file("polled/a/b/f", bytes_of_text("x"));
    run(&call, METHOD_POLL_WATCHER, name, NO_BYTES);
    assert_string_equal(buffer_text(&call.names), "created:a/b/f modified:a/b/f ");

    AUTO_CALL overtaken = {0};
    begin(&overtaken, METHOD_POLL_WATCHER, name);
    assert_int_equal(run(&call, METHOD_REMOVE_WATCHER, name, NO_BYTES), 0);
    RUN_UNTIL(overtaken.ended);
    assert_int_equal(run(&call, METHOD_POLL_WATCHER, name, NO_BYTES), ERR_NOT_FOUND);
    watch.folder = at("polled/new");
    assert_int_equal(run(&call, METHOD_CREATE_WATCHER, &watch, NO_BYTES), ERR_INVALID);
}

static void a_change_log_outlives_a_failed_replacement(void **state)
{
    AUTO_CALL call = {0};
    write_file("logged/before", NO_BYTES);
    const char *const roots[] = {at("logged").path, at("absent").path};
    struct change_log_request log = {true, .roots = {roots, 1}, .default_excludes = true};
    assert_int_equal(run(&call, METHOD_SET_CHANGE_LOG, &log, NO_BYTES), 0);
    log.roots.count = 2;
    assert_int_equal(run(&call, METHOD_SET_CHANGE_LOG, &log, NO_BYTES), ERR_NO_PATH);

    write_file("logged/.git/HEAD", NO_BYTES);
    write_file("logged/after", NO_BYTES);
    run(&call, METHOD_LIST_CHANGES, &(struct changes_request){0}, NO_BYTES);
    assert_string_equal(buffer_text(&call.names), "after ");

    AUTO_CALL overtaken = {0};
    begin(&overtaken, METHOD_LIST_CHANGES, &(struct changes_request){0});
    run(&call, METHOD_SET_CHANGE_LOG, &(struct change_log_request){0}, NO_BYTES);
    RUN_UNTIL(overtaken.ended);
    assert_int_equal(overtaken.code, 0);
}

static void an_answer_arrives_though_its_server_reads_nothing(void **state)
{
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    const struct connect_request request = {ntohs(address.sin_port)};

    AUTO_CALL call = {0};
    assert_int_equal(listen(listener, 1), 0);
    begin(&call, METHOD_CONNECT, &request);
    stream_send_data(call.stream, BYTES_OF(large, LARGE));
    RUN_UNTIL(call.acknowledged);
    int server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    char first = 0;
    RUN_UNTIL(recv(server, &first, 1, MSG_DONTWAIT) == 1);
    assert_int_equal(write(server, "no", 2), 2);
    close(server);
    stream_send(call.stream, PART_EOF, NO_BYTES);
    RUN_UNTIL(call.ended);
    assert_int_equal(call.code, 0);
    assert_string_equal(buffer_text(&call.data), "no");

    assert_int_equal(run(&call, METHOD_CONNECT, &(struct connect_request){0}, NO_BYTES),
                     ERR_INVALID);
}

static void on_broken(void *context, const struct error *err)
{
    fail_msg("the link broke: %s", err->message);
}

static void keep_turning(void *context)
{
}

static int set_up(void **state)
{
    int ends[2];
    if (mkdtemp(folder) == NULL || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    signal(SIGPIPE, SIG_IGN);
    alarm(DEADLINE_SECONDS);
    for (size_t i = 0; i < LARGE; i++) {
        large[i] = (uint8_t)(i % 251);
    }
    AUTO_FREE char *uid = text_format("%u", getuid());
    identity_set(&(struct bind_request){.default_user = uid});
    struct mux_options options = {.on_broken = on_broken, .max_streams = STREAMS_PER_SANDBOX_MAX};
    caller = mux_new(wire_from_descriptor(ends[0]), &options);
    options.on_stream = methods_dispatch;
    agent = mux_new(wire_from_descriptor(ends[1]), &options);
    heartbeat = timer_new(keep_turning, NULL);
    timer_repeat(heartbeat, 1);
    return 0;
}

static int tear_down(void **state)
{
    struct error err;
    timer_free(heartbeat);
    mux_close(caller, NULL);
    mux_close(agent, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return folder_remove(folder, &err) ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(content_survives_a_write_an_archive_and_a_move),
        cmocka_unit_test(metadata_is_kept_or_replaced),
        cmocka_unit_test(a_caller_may_leave_at_any_moment),
        cmocka_unit_test(a_poll_has_every_change_made_before_it),
        cmocka_unit_test(a_change_log_outlives_a_failed_replacement),
        cmocka_unit_test(an_answer_arrives_though_its_server_reads_nothing),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
