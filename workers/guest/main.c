/* warren-guest: PID 1 of every sandbox. docs/commands.md describes what it does for users. */
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "boot/boot.h"
#include "channel.h"
#include "common/core/log.h"

int main(void)
{
    struct error err;
    log_setup("warren-guest", "info", &err);
    if (getpid() != 1) {
        log_error("this program runs only as the init process of a sandbox");
        return EXIT_FAILURE;
    }
    if (!boot(&err) || !channel_serve(&err)) {
        /* The kernel panics when init ends, and that stops the VM. */
        log_error("cannot boot: %s", err.message);
        return EXIT_FAILURE;
    }
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
