/* Greets the guest's agent on stdin, a socket. It prints a line once the greeting is on its way,
 * and another when the agent has answered. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "common/stream/mux.h"
#include "guest_link.h"

static void on_ready(void *context)
{
    puts("answered");
    _exit(EXIT_SUCCESS);
}

static void on_broken(void *context, const struct error *err)
{
    puts(err->message);
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    struct mux_options options = {.on_ready = on_ready, .on_broken = on_broken};
    mux_new(guest_link(argv), &options);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    puts("greeted");
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
