/* Real sockets, in a folder of the test's own. */
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#include "common/bus/bus.h"
#include "common/bus/link.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/stream/mux.h"

enum {
    CLOSES = 1000,
    CALLS_AT_ONCE = 24,
    HASTY_CALLERS = 50,
};

struct result {
    struct error err;
    bool done;
    char id[ID_MAX + 1];
};

static struct bus_exchange *held;
static int requests_seen;

static void echo_or_hold(struct bus_exchange *exchange, const void *request)
{
    const struct sandbox_order *order = request;
    requests_seen++;
    if (text_equal(order->sandbox_id, "hold")) {
        held = exchange;
    } else {
        bus_answer(exchange, &(struct sandbox_status){.id = order->sandbox_id}, NULL);
    }
}

static bool stand_by(uint64_t epoch, struct error *err)
{
    return error_set(err, ERR_NOT_LEADER, "standing by");
}

static void on_status(void *context, const void *reply, const struct error *err)
{
    struct result *result = context;
    result->done = true;
    if (err != NULL) {
        result->err = *err;
    } else {
        text_store(result->id, sizeof(result->id), ((const struct sandbox_status *)reply)->id);
    }
}

static void await(const struct result *result)
{
    while (!result->done) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

static struct result call(struct bus_client *client, enum call which, const char *id,
                          uint64_t timeout_ms)
{
    struct result result = {0};
    bus_call(client, which, &(struct sandbox_order){.sandbox_id = id}, timeout_ms, on_status,
             &result);
    await(&result);
    return result;
}

static void a_slow_call_delays_no_other_and_is_never_resent(void **state)
{
    struct error err;
    struct bus_client *client = bus_client_open("ipc://leader", &err);
    assert_string_equal(call(client, CALL_PAUSE, "first", 60000).id, "first");
    requests_seen = 0;
    assert_int_equal(call(client, CALL_PAUSE, "hold", 300).err.code, ERR_TIMEOUT);
    assert_string_equal(call(client, CALL_PAUSE, "quick", 60000).id, "quick");
    assert_int_equal(requests_seen, 2);
    bus_answer(held, &(struct sandbox_status){.id = "late"}, NULL);
    assert_string_equal(call(client, CALL_PAUSE, "own", 60000).id, "own");
    assert_int_equal(call(client, CALL_DESTROY, "x", 60000).err.code, ERR_UNSUPPORTED);
    bus_client_close(client);
}

static void a_client_finds_the_leader(void **state)
{
    struct error err;
    struct bus_client *client = bus_client_open("ipc://absent,ipc://standby,ipc://leader", &err);
    struct result result = {0};
    for (int attempt = 0; attempt < 4 && text_is_empty(result.id); attempt++) {
        result = call(client, CALL_PAUSE, "found", 60000);
    }
    assert_string_equal(result.id, "found");
    bus_client_close(client);
}

static void the_list_of_addresses_is_limited(void **state)
{
    AUTO_BUFFER addresses = {0};
    buffer_append_text(&addresses, "ipc://leader");
    for (int count = 2; count <= 1000; count++) {
        buffer_append_text(&addresses, ",ipc://leader");
        struct error err;
        struct bus_client *client = bus_client_open(buffer_text(&addresses), &err);
        if (count <= 16) {
            assert_string_equal(call(client, CALL_PAUSE, "heard", 60000).id, "heard");
            bus_client_close(client);
        } else {
            assert_null(client);
            assert_contains(err.message, "more than 16 bus addresses");
        }
    }
}

static void a_call_to_nobody_is_known_not_to_have_run(void **state)
{
    struct error err;
    struct bus_client *client = bus_client_open("ipc://absent", &err);
    assert_int_equal(call(client, CALL_PAUSE, "x", 60000).err.code, ERR_UNAVAILABLE);
    struct result cut_short = {0};
    bus_call(client, CALL_INVENTORY, NULL, 60000, on_status, &cut_short);
    bus_client_close(client);
    await(&cut_short);
    assert_int_equal(cut_short.err.code, ERR_DISCONNECTED);
    assert_null(bus_client_open("nowhere", &err));
    assert_contains(err.message, "nowhere");
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 4 * CLOSES; fd++) {
        count += fcntl(fd, F_GETFD) >= 0;
    }
    return count;
}

/* Left to itself, NNG deadlocks within a few dozen of these: see common/bus/mends.c. */
static void closing_amid_messages_ends_every_call_and_connection(void **state)
{
    int descriptors_before = open_descriptors();
    for (int round = 0; round < CLOSES; round++) {
        struct error err;
        struct bus_client *client = bus_client_open("ipc://leader", &err);
        call(client, CALL_PAUSE, "connects", 60000);
        struct result results[CALLS_AT_ONCE] = {0};
        for (size_t i = 0; i < CALLS_AT_ONCE; i++) {
            bus_call(client, CALL_PAUSE, &(struct sandbox_order){.sandbox_id = "x"}, 60000,
                     on_status, &results[i]);
        }
        await(&results[round % CALLS_AT_ONCE]);
        bus_client_close(client);
        for (size_t i = 0; i < CALLS_AT_ONCE; i++) {
            await(&results[i]);
            assert_true(text_equal(results[i].id, "x") || results[i].err.code == ERR_DISCONNECTED);
        }
    }
    /* The server frees its ends on a thread of NNG's. */
    for (int look = 0; look < 60000 && open_descriptors() > descriptors_before; look++) {
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        uv_sleep(1);
    }
    assert_in_range(open_descriptors(), 0, descriptors_before);
}

static void callers_that_leave_before_the_greeting_do_not_stop_the_server(void **state)
{
    const struct sockaddr_un address = {AF_UNIX, "leader"};
    for (int round = 0; round < HASTY_CALLERS; round++) {
        int caller = socket(AF_UNIX, SOCK_STREAM, 0);
        assert_int_equal(connect(caller, (const struct sockaddr *)&address, sizeof(address)), 0);
        close(caller);
    }
    struct error err;
    struct bus_client *client = bus_client_open("ipc://leader", &err);
    assert_string_equal(call(client, CALL_PAUSE, "served", 60000).id, "served");
    bus_client_close(client);
}

static void close_mux(void *context, const struct error *err)
{
    mux_close(TAKE(*(struct mux **)context), err);
}

static void answer_with_id(void *context, struct stream *stream,
                           const struct stream_opening *opening)
{
    stream_answer(stream, &(struct process_info){.id = opening->sandbox_id}, NULL);
}

static void on_link(struct wire *wire)
{
    static struct mux *mux;
    mux = mux_new(wire, &(struct mux_options){.on_stream = answer_with_id,
                                              .on_broken = close_mux,
                                              .context = &mux,
                                              .max_streams = 1});
}

static struct result call_over_link(const char *address)
{
    struct mux *mux = NULL;
    mux = mux_new(link_dial(address, "node"),
                  &(struct mux_options){.on_broken = close_mux, .context = &mux, .max_streams = 1});
    struct stream_opening opening = {.method = METHOD_GET_PROCESS, .sandbox_id = "linked"};
    struct result result = {0};
    stream_await(mux_open(mux, &opening, NULL), 0, on_status, &result);
    await(&result);
    mux_close(mux, NULL);
    return result;
}

static void a_link_carries_streams_or_says_why_not(void **state)
{
    struct error err;
    assert_true(link_listen("ipc://streams", on_link, &err));
    assert_string_equal(call_over_link("ipc://streams").id, "linked");
    assert_int_equal(call_over_link("ipc://absent").err.code, ERR_DISCONNECTED);
}

int main(void)
{
    static const struct bus_route routes[] = {{CALL_PAUSE, echo_or_hold}};
    static const struct bus_service leader = {.routes = routes, .route_count = 1};
    static const struct bus_service standby = {routes, 1, stand_by, BUS_GATEWAY};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_call_delays_no_other_and_is_never_resent),
        cmocka_unit_test(a_client_finds_the_leader),
        cmocka_unit_test(the_list_of_addresses_is_limited),
        cmocka_unit_test(a_call_to_nobody_is_known_not_to_have_run),
        cmocka_unit_test(closing_amid_messages_ends_every_call_and_connection),
        cmocka_unit_test(callers_that_leave_before_the_greeting_do_not_stop_the_server),
        cmocka_unit_test(a_link_carries_streams_or_says_why_not),
    };
    signal(SIGPIPE, SIG_IGN);
    char folder[] = "/tmp/warren-bus-XXXXXX";
    struct error err;
    if (mkdtemp(folder) == NULL || chdir(folder) != 0 ||
        !bus_serve("ipc://leader", &leader, &err) || !bus_serve("ipc://standby", &standby, &err)) {
        return 1;
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    folder_remove(folder, &err);
    return failures;
}
