/* Says to a worker what our brokers and gateways never would, for test_worker_guards.py.
 *
 * It prints a line for each answer: 0, or an error's number and message. A stream counts as
 * answered at its first part, and is then kept open until stdin ends. */
#include <signal.h>
#include <stdio.h>
#include <uv.h>

#include "common/bus/bus.h"
#include "common/bus/link.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/stream/mux.h"

enum {
    TIMEOUT_MS = 60000,
    GUEST_PORT = 8000, /* where a CONNECT goes */
    ARGUMENT_COUNT = 7,
};

static const char usage[] = "usage: worker-probe order ADDRESS SANDBOX DIGEST CALL EPOCH\n"
                            "       worker-probe streams ADDRESS SANDBOX TENANT METHOD COUNT\n";

static struct bus_client *client;
static struct mux *mux;
static uint64_t unanswered = 1;

static void report(const struct error *err)
{
    printf("%d %s\n", err == NULL ? 0 : (int)err->code, err == NULL ? "" : err->message);
    if (--unanswered == 0) {
        uv_stop(uv_default_loop());
    }
}

static void on_answer(void *context, const void *reply, const struct error *err)
{
    report(err);
}

static bool give_order(const char *address, const struct start_order *start, enum call call,
                       uint64_t epoch, struct error *err)
{
    client = bus_client_open_node(address, "", err);
    if (client == NULL) {
        return false;
    }
    /* A timeout that would end the sandbox at once, if the order took effect. */
    struct sandbox_order other = {.sandbox_id = start->sandbox_id, .deadline.timeout_ms = 1};
    const struct message_type *type = call_kind_of(call)->request();
    const void *request = type == sandbox_order_type() ? &other : NULL;
    bus_client_set_epoch(client, epoch);
    bus_call(client, call, call == CALL_START ? start : request, TIMEOUT_MS, on_answer, NULL);
    return true;
}

static void on_part(void *stream, const struct part *part)
{
    static const struct stream_handler deaf = {0};
    stream_set_handler(stream, &deaf, stream);
    report(NULL);
}

static void on_end(void *stream, const struct error *err)
{
    report(err);
    stream_close(stream, NULL);
}

static void on_broken(void *context, const struct error *err)
{
    mux_close(TAKE(mux), err);
}

static void open_streams(const char *address, const struct stream_opening *opening, uint64_t count)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    static const struct connect_request connect = {.port = GUEST_PORT};
    struct mux_options options = {.on_broken = on_broken, .max_streams = count};
    mux = mux_new(link_dial(address, ""), &options);
    unanswered = count;
    for (uint64_t i = 0; i < count; i++) {
        struct stream *stream =
            mux_open(mux, opening, opening->method == METHOD_CONNECT ? &connect : NULL);
        stream_set_handler(stream, &handler, stream);
    }
}

int main(int argc, char **argv)
{
    uint64_t kind = 0;
    uint64_t number = 0;
    if (argc != ARGUMENT_COUNT || !text_to_number(argv[argc - 2], UINT16_MAX, &kind) ||
        !text_to_number(argv[argc - 1], UINT64_MAX, &number)) {
        fputs(usage, stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct stream_opening opening = {.method = kind, .sandbox_id = argv[3], .tenant = argv[4]};
    struct start_order start = {
        .sandbox_id = argv[3],
        .shape = {argv[4], VCPUS_DEFAULT, MEMORY_MIB_DEFAULT},
    };
    struct error err;
    if (text_equal(argv[1], "streams")) {
        open_streams(argv[2], &opening, number);
    } else if (!give_order(argv[2], &start, kind, number, &err)) {
        fprintf(stderr, "worker-probe: %s\n", err.message);
        return 1;
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    fflush(stdout);
    while (getchar() != EOF) {
    }
    return 0;
}
