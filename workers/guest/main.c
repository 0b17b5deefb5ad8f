/* warren-guest: PID 1 of every sandbox. docs/commands.md describes what it does for users. */
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "boot/boot.h"
#include "builds/tool.h"
#include "channel/channel.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "schemas/guest_paths.h"

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[0], BUILD_TOOL)) {
        return tool_main(argv[1]);
    }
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
