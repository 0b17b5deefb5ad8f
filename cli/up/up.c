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
#include "detach.h"
#include "metrics_ports.h"
#include "owner.h"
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

/* It is no setting, since a file or a variable must not decide it. */
static bool take_detach_flag(char **arguments)
{
    bool is_given = false;
    char **kept = arguments;
    for (; *arguments != NULL; arguments++) {
        if (text_equal(*arguments, "--detach") || text_equal(*arguments, "-d")) {
            is_given = true;
        } else {
            *kept++ = *arguments;
        }
    }
    *kept = NULL;
    return is_given;
}

static void print_help(void)
{
    puts("Usage: warren up [-d] [FLAGS]\n\n"
         "Runs a whole cluster on this machine until Ctrl-C. Once it serves, the file `env` in\n"
         "the data directory holds its URL and API key. A port of 0 picks a free one.\n\n"
         "With -d or --detach, it returns once the cluster serves, and `warren down` stops it.\n");
    settings_print_help(PROGRAM_UP, stdout);
}

static void print_banner(const struct cluster *cluster, bool detaches)
{
    printf("Warren is ready at %s\n"
           "  Try it:    warren run -- python3 -c 'print(1)'\n"
           "  Console:   %s/console (the key is in the file below)\n"
           "  For SDKs:  source %s\n"
           "  Logs:      %s\n"
           "  Stop:      %s\n",
           cluster->address->url, cluster->address->url, cluster->dir->env, cluster->dir->logs,
           detaches ? "warren down" : "Ctrl-C");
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

static int serve(struct cluster *cluster, bool detaches)
{
    struct error err;
    int status = EXIT_SUCCESS;
    watch_stop_signals(cluster);
    if (metrics_ports_publish(cluster->dir->path, &err) && cluster_start(cluster, &err) &&
        data_dir_publish(cluster->dir, cluster->address, &err)) {
        print_banner(cluster, detaches);
        if (detaches && !detach_finish(cluster->dir->path, &err)) {
            status = fail(&err, EXIT_FAILURE);
            cluster->stop_requested = true;
        }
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
static int prepare_and_serve(struct programs *programs, bool detaches)
{
    struct error err;
    struct address address;
    AUTO_FREE char *path = path_of_setting(settings.data_dir, USUAL_DATA_DIR, &err);
    if (path == NULL || !programs_find(programs, &err)) {
        return fail(&err, EXIT_FAILURE);
    }
    /* Its port is likely to be in use too, but this is the cause. */
    if (owner_find(path) != 0) {
        error_set(&err, ERR_CONFLICT,
                  "another `warren up` is already using %s: `warren down` stops it", path);
        return fail(&err, EXIT_FAILURE);
    }
    if (!address_reserve("listen", settings.listen, &address, &err) ||
        !metrics_ports_reserve(&err)) {
        return fail(&err, err.code == ERR_INVALID ? EXIT_BAD_SETTINGS : EXIT_FAILURE);
    }
    struct data_dir *dir = data_dir_open(path, &err);
    struct cluster cluster = {.programs = programs, .dir = dir, .address = &address};
    int status = dir != NULL ? serve(&cluster, detaches) : fail(&err, EXIT_FAILURE);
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
    bool detaches = take_detach_flag(arguments);
    if (!settings_load(PROGRAM_UP, arguments, &err) || !log_setup("up", settings.log_level, &err) ||
        !log_format_choose(settings.log_format, &err)) {
        return fail(&err, EXIT_BAD_SETTINGS);
    }
    if (detaches && !detach_begin(&err)) {
        return fail(&err, EXIT_FAILURE);
    }
    settings_export();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct programs programs = {0};
    int status = prepare_and_serve(&programs, detaches);
    programs_free(&programs);
    return status;
}
