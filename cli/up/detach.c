#include "detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child_log.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    LOG_FILE_MODE = 0600,
};

static int to_parent = -1;
static pid_t starting_child;

static void pass_on(int number)
{
    kill(starting_child, number);
}

static int await_child(pid_t child, int from_child)
{
    starting_child = child;
    signal(SIGINT, pass_on);
    signal(SIGTERM, pass_on);
    char byte = 0;
    if (read(from_child, &byte, 1) == 1) {
        return EXIT_SUCCESS;
    }
    /* A start that was interrupted ends with 0, but has left no cluster either. */
    int status = 0;
    bool has_exited = waitpid(child, &status, 0) == child && WIFEXITED(status);
    return has_exited && WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : EXIT_FAILURE;
}

bool detach_begin(struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_system(err, errno, "cannot detach");
    }
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    pid_t child = fork();
    if (child < 0) {
        return error_system(err, errno, "cannot detach");
    }
    if (child > 0) {
        descriptor_release(&write_end);
        _exit(await_child(child, read_end));
    }
    to_parent = write_end;
    write_end = -1;
    return true;
}

bool detach_finish(const char *data_dir, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" DETACHED_LOG, data_dir);
    AUTO_CLOSE int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, LOG_FILE_MODE);
    if (log < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0) {
        return error_system(err, errno, "cannot detach");
    }
    /* The daemons' own logs have those lines, and a limit on their size. */
    child_log_stop_echoing();
    bool is_awaited = write(to_parent, "", 1) == 1;
    descriptor_release(&to_parent);
    return is_awaited || error_set(err, ERR_CANCELED, "`warren up` was ended during the start");
}
