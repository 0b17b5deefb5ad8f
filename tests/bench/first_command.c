/* As first_answer.c, but it binds the guest and runs `true` in it before it prints its last line.
 * Built as first-bind, it only binds. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/stream/mux.h"
#include "guest_link.h"

#ifndef RUNS_COMMAND
#define RUNS_COMMAND true
#endif

enum {
    SEED_SIZE = 32,
};

static struct mux *mux;

static void on_broken(void *context, const struct error *err)
{
    puts(err->message);
    _exit(EXIT_FAILURE);
}

static void call(enum method method, const void *request, reply_fn done)
{
    stream_await(mux_open(mux, &(struct stream_opening){.method = method}, request), 0, done, NULL);
}

static void on_exited(void *context, const void *reply, const struct error *err)
{
    puts(err == NULL ? "answered" : err->message);
    _exit(err == NULL ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void on_bound(void *context, const void *reply, const struct error *err)
{
    static const char *const argv[] = {"true"};
    if (err != NULL || !RUNS_COMMAND) {
        on_exited(NULL, NULL, err);
    }
    call(METHOD_ATTACH, &(struct attach_request){.process.id = "bench", .command.argv = {argv, 1}},
         on_exited);
}

static void on_ready(void *context)
{
    static const uint8_t seed[SEED_SIZE];
    struct bind_request request = {
        .unix_time_ns = clock_unix_ns(),
        .seed = BYTES_OF(seed, sizeof(seed)),
        .sandbox_id = "bench",
        .default_user = "user",
        .disk_mib = DISK_MIB_DEFAULT,
    };
    call(METHOD_BIND, &request, on_bound);
}

int main(int argc, char **argv)
{
    struct mux_options options = {.on_ready = on_ready, .on_broken = on_broken, .max_streams = 2};
    mux = mux_new(guest_link(argv), &options);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    puts("greeted");
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
