#include "daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "log_format.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

enum {
    STATUS_CANNOT_START = 1,
    STATUS_BAD_SETTINGS = 2,
};

_Noreturn void daemon_exit(int status)
{
    log_flush();
    fflush(NULL);
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(status);
}

static void (*prepare_to_stop)(void);

void daemon_defer_stop(void (*prepare)(void))
{
    prepare_to_stop = prepare;
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    if (prepare_to_stop == NULL) {
        daemon_exit(0);
    }
    prepare_to_stop();
    prepare_to_stop = NULL;
}

static void handle_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    static uv_signal_t handles[COUNT_OF(numbers)];
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(uv_default_loop(), &handles[i]);
        uv_signal_start(&handles[i], on_stop_signal, numbers[i]);
    }
}

/* The usual soft limit of 1024 is only there for select(), which nothing here uses. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void answer_questions(const struct daemon *daemon, char *const *arguments)
{
    for (; *arguments != NULL; arguments++) {
        if (text_equal(*arguments, "--help") || text_equal(*arguments, "-h")) {
            printf("Usage: %s [FLAGS]\n\n%s\n\nFlags:\n", daemon->name, daemon->summary);
            settings_print_help(daemon->program, stdout);
            daemon_exit(0);
        }
        if (text_equal(*arguments, "--version")) {
            printf("%s %s\n", daemon->name, WARREN_VERSION);
            daemon_exit(0);
        }
    }
}

_Noreturn void daemon_run(const struct daemon *daemon, char **argv)
{
    answer_questions(daemon, argv + 1);
    struct error err;
    if (!settings_load(daemon->program, argv + 1, &err) ||
        !log_setup(daemon->name, settings.log_level, &err) ||
        !log_format_choose(settings.log_format, &err)) {
        fprintf(stderr, "%s: %s\n", daemon->name, err.message);
        daemon_exit(STATUS_BAD_SETTINGS);
    }
    raise_descriptor_limit();
    handle_signals();
    if (!daemon->start(&err)) {
        log_error("%s", err.message);
        daemon_exit(STATUS_CANNOT_START);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    daemon_exit(0);
}
