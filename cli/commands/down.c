/* `warren down`: what Ctrl-C is to `warren up`, from anywhere. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "terminal/report.h"
#include "up/detach.h"
#include "up/owner.h"
#include "up/paths.h"

/* Unless one is named, that of the local cluster that the other commands would find. */
static char *choose_data_dir(const struct arguments *arguments, struct error *err)
{
    const char *named = flag_value(arguments, "data-dir");
    if (named == NULL) {
        named = getenv("WARREN_DATA_DIR");
    }
    AUTO_FREE char *link = text_is_empty(named) ? path_of_env_link(err) : NULL;
    char env[PATH_MAX] = "";
    if (link != NULL && readlink(link, env, sizeof(env) - 1) > 0) {
        return text_copy(dirname(env));
    }
    return path_of_setting(named, USUAL_DATA_DIR, err);
}

static bool stop_and_wait(const char *data_dir, pid_t owner, struct error *err)
{
    AUTO_CLOSE int process = pidfd_open(owner, 0);
    if (process < 0) {
        return errno == ESRCH || error_system(err, errno, "cannot watch the process %d", owner);
    }
    /* The number may have passed to another process before it was opened. */
    if (owner_find(data_dir) != owner) {
        return true;
    }
    if (pidfd_send_signal(process, SIGTERM, NULL, 0) != 0 && errno != ESRCH) {
        return error_system(err, errno, "cannot stop the process %d", owner);
    }
    report_progress("suspending the sandboxes");
    return poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, -1) == 1 ||
           error_system(err, errno, "cannot wait for the process %d", owner);
}

/* Nobody else sees what a detached cluster says as it stops, such as that a sandbox was lost. */
static void repeat_last_words(const char *log_path, off_t from)
{
    FILE *log = fopen(log_path, "re");
    if (log == NULL) {
        return;
    }
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    bool is_placed = fseeko(log, from, SEEK_SET) == 0;
    while (is_placed && getline(&line, &capacity, log) > 0) {
        fputs(line, stderr);
    }
    fclose(log);
}

static int down(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *data_dir = choose_data_dir(arguments, &err);
    if (data_dir == NULL) {
        return report_failure(&err);
    }
    AUTO_FREE char *log_path = text_format("%s/" DETACHED_LOG, data_dir);
    struct stat log = {0};
    bool has_log = stat(log_path, &log) == 0;
    pid_t owner = owner_find(data_dir);
    if (owner != 0 && !stop_and_wait(data_dir, owner, &err)) {
        return report_failure(&err);
    }
    report_progress_clear();
    if (has_log && !report_wants_json()) {
        repeat_last_words(log_path, log.st_size);
    }
    json_auto_t *result = json_pack("{s:b}", "was_running", owner != 0);
    AUTO_FREE char *line = owner != 0 ? text_format("Stopped the Warren in %s", data_dir)
                                      : text_format("No `warren up` is using %s", data_dir);
    report_result(result, line);
    return 0;
}

static const struct flag down_flags[] = {
    {"data-dir", 0, "DIR", "That of the cluster (default: the one that started last)"},
    {0},
};

const struct command_definition down_command = {
    .name = "down",
    .summary = "Stop the Warren that `warren up` started",
    .details = "Its sandboxes are suspended, and run again after the next `warren up`.",
    .syntax = {{down_flags}},
    .is_offline = true,
    .run = down,
};
