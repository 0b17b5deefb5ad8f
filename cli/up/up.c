#include "up.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <signal.h>
#include <uv.h>

#include "cluster.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/log_format.h"
#include "common/host/settings.h"
#include "metrics_ports.h"
#include "paths.h"

enum {
    EXIT_BAD_SETTINGS = 2,
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static bool wants_help(char **arguments)
{
    for (; *arguments != NULL; arguments++) {
        if (text_equal(*arguments, "--help") || text_equal(*arguments, "-h")) {
            return true;
        }
    }
    return false;
}

static void print_help(void)
{
    puts("Usage: warren up [FLAGS]\n\n"
         "Runs a whole cluster on this machine until Ctrl-C. Once it serves, the file `env` in\n"
         "the data directory holds its URL and API key. A port of 0 picks a free one.\n");
    settings_print_help(PROGRAM_UP, stdout);
}

static void print_banner(const struct cluster *cluster)
{
    printf("Warren is ready at %s\n"
           "  Try it:    warren run -- python3 -c 'print(1)'\n"
           "  Console:   %s/console (the key is in the file below)\n"
           "  For SDKs:  source %s\n"
           "  Logs:      %s\n"
           "  Stop:      Ctrl-C\n",
           cluster->address->url, cluster->address->url, cluster->dir->env, cluster->dir->logs);
    fflush(stdout);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    ((struct cluster *)handle->data)->stop_requested = true;
}

/* The handles stay until the process ends, so that a second Ctrl-C cannot cut the stop short. */
static void watch_stop_signals(struct cluster *cluster)
{
    static uv_signal_t handles[COUNT_OF(stop_signals)];
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        bool under_nohup = stop_signals[i] == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN;
        if (!under_nohup) {
            uv_signal_init(uv_default_loop(), &handles[i]);
            handles[i].data = cluster;
            uv_signal_start(&handles[i], on_stop_signal, stop_signals[i]);
        }
    }
}

static int fail(const struct error *err, int status)
{
    fprintf(stderr, "warren up: %s\n", err->message);
    return status;
}

static int serve(struct cluster *cluster)
{
    struct error err;
    int status = EXIT_SUCCESS;
    watch_stop_signals(cluster);
    if (metrics_ports_publish(cluster->dir->path, &err) && cluster_start(cluster, &err) &&
        data_dir_publish(cluster->dir, cluster->address, &err)) {
        print_banner(cluster);
        while (!cluster->stop_requested) {
            uv_run(uv_default_loop(), UV_RUN_ONCE);
        }
        cluster_suspend_sandboxes(cluster);
    } else if (!cluster->stop_requested) {
        status = fail(&err, EXIT_FAILURE);
    }
    data_dir_withdraw(cluster->dir);
    if (!cluster_stop(cluster, &err)) {
        status = fail(&err, EXIT_FAILURE);
    }
    return status;
}

/* All that can be checked without touching the disk comes before the data directory. */
static int prepare_and_serve(struct programs *programs)
{
    struct error err;
    struct address address;
    if (!programs_find(programs, &err)) {
        return fail(&err, EXIT_FAILURE);
    }
    if (!address_reserve("listen", settings.listen, &address, &err) ||
        !metrics_ports_reserve(&err)) {
        return fail(&err, err.code == ERR_INVALID ? EXIT_BAD_SETTINGS : EXIT_FAILURE);
    }
    AUTO_FREE char *path = path_of_setting(settings.data_dir, ".local/share/warren", &err);
    struct data_dir *dir = path != NULL ? data_dir_open(path, &err) : NULL;
    struct cluster cluster = {.programs = programs, .dir = dir, .address = &address};
    int status = dir != NULL ? serve(&cluster) : fail(&err, EXIT_FAILURE);
    data_dir_close(dir);
    descriptor_release(&address.reservation);
    return status;
}

int up_main(char **arguments)
{
    if (wants_help(arguments)) {
        print_help();
        return EXIT_SUCCESS;
    }
    struct error err;
    if (!settings_load(PROGRAM_UP, arguments, &err) || !log_setup("up", settings.log_level, &err) ||
        !log_format_choose(settings.log_format, &err)) {
        return fail(&err, EXIT_BAD_SETTINGS);
    }
    settings_export();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct programs programs = {0};
    int status = prepare_and_serve(&programs);
    programs_free(&programs);
    return status;
}
