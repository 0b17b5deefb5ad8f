/* How a daemon starts and stops. Any of them may be killed at any time, so a stop is only an exit:
 * there is no second, gentler path to get wrong. */
#pragma once

#include "settings.h"

struct daemon {
    enum program program;
    const char *name;
    const char *summary;
    /* Runs once the settings are loaded, before the loop does. */
    bool (*start)(struct error *err);
};

/* A daemon's main. It exits with 0 on SIGINT or SIGTERM, 2 for bad settings, and 1 if it cannot
 * start. */
_Noreturn void daemon_run(const struct daemon *daemon, char **argv);

/* SIGINT and SIGTERM then call `prepare`, which must lead to daemon_exit. A second signal exits. */
void daemon_defer_stop(void (*prepare)(void));

/* Exits without waiting for other threads, after a leak check where there is one. */
_Noreturn void daemon_exit(int status);
