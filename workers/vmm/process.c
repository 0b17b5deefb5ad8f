#include "process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "store/folders.h"
#include "store/record.h"

enum {
    PROC_FILE_MAX = 4096,
    /* In /proc/PID/stat, counted from 1. */
    FIELD_NAME = 2,
    FIELD_START_TIME = 22,
    EXIT_WAIT_MS = 30000,
};

static const char record_name[] = "process";

static bool read_start_ticks(pid_t pid, uint64_t *ticks, struct error *err)
{
    AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
    AUTO_BUFFER status = {0};
    if (!file_read(path, PROC_FILE_MAX, &status, err)) {
        return false;
    }
    /* The name may hold spaces and brackets, so count from its end. */
    const char *cursor = strrchr(buffer_text(&status), ')');
    for (int field = FIELD_NAME; cursor != NULL && field < FIELD_START_TIME; field++) {
        cursor = strchr(cursor + 1, ' ');
    }
    if (cursor == NULL) {
        return error_set(err, ERR_INTERNAL, "%s has no start time", path);
    }
    *ticks = strtoull(cursor, NULL, 10);
    return true;
}

static bool read_boot_id(struct buffer *out, struct error *err)
{
    return file_read("/proc/sys/kernel/random/boot_id", ID_MAX, out, err);
}

bool process_record(const char *folder, pid_t pid, const char *driver, struct error *err)
{
    struct vmm_record record = {.pid = (uint64_t)pid, .driver = driver};
    AUTO_BUFFER boot_id = {0};
    if (!read_start_ticks(pid, &record.start_ticks, err) || !read_boot_id(&boot_id, err)) {
        return false;
    }
    record.host_boot_id = buffer_text(&boot_id);
    return record_write(folder, record_name, vmm_record_type(), &record, err);
}

static bool has_exited(int pidfd, int wait_ms)
{
    struct pollfd watch = {.fd = pidfd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watch, 1, wait_ms)) > 0;
}

static int not_found(struct error *err, const char *why)
{
    error_set(err, ERR_NOT_FOUND, "%s", why);
    return -1;
}

int process_find(const char *folder, struct error *err)
{
    static const char exited[] = "the VMM exited while its worker was away";
    AUTO_FREE struct vmm_record *record = record_read(folder, record_name, vmm_record_type(), err);
    if (record == NULL) {
        return record_is_absent(err) ? not_found(err, "the VMM has no record") : -1;
    }
    AUTO_BUFFER boot_id = {0};
    if (!read_boot_id(&boot_id, err)) {
        return -1;
    }
    if (!text_equal(record->host_boot_id, buffer_text(&boot_id))) {
        return not_found(err, "the host has restarted");
    }
    /* Open first and compare afterwards, so that the pid cannot change hands in between. */
    AUTO_CLOSE int pidfd = process_open((pid_t)record->pid);
    if (pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
        error_system(err, errno, "cannot watch the VMM of %s", folder);
        return -1;
    }
    uint64_t ticks = 0;
    if (pidfd < 0 || !read_start_ticks((pid_t)record->pid, &ticks, err) ||
        ticks != record->start_ticks || has_exited(pidfd, 0)) {
        return not_found(err, exited);
    }
    return descriptor_take(&pidfd);
}

bool process_read_pid(const char *folder, pid_t *pid, struct error *err)
{
    AUTO_FREE struct vmm_record *record = record_read(folder, record_name, vmm_record_type(), err);
    *pid = record == NULL ? 0 : (pid_t)record->pid;
    return record != NULL;
}

char *process_read_driver(const char *folder, struct error *err)
{
    AUTO_FREE struct vmm_record *record = record_read(folder, record_name, vmm_record_type(), err);
    return record == NULL ? NULL : text_copy(record->driver);
}

int process_open(pid_t pid)
{
    return pidfd_open(pid, 0);
}

void process_signal(int pidfd, int signal)
{
    pidfd_send_signal(pidfd, signal, NULL, 0);
}

void process_kill(int pidfd)
{
    process_signal(pidfd, SIGKILL);
}

static bool thread_has_stopped(void *context, const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s/stat", (const char *)context, name);
    AUTO_BUFFER status = {0};
    return file_read(path, PROC_FILE_MAX, &status, err) &&
           text_after(strrchr(buffer_text(&status), ')'), ") T") != NULL;
}

bool process_has_stopped(pid_t pid)
{
    AUTO_FREE char *threads = text_format("/proc/%d/task", pid);
    struct error err;
    return folder_visit(threads, thread_has_stopped, threads, &err);
}

bool process_await(int pidfd, struct error *err)
{
    return has_exited(pidfd, EXIT_WAIT_MS) || error_set(err, ERR_TIMEOUT, "the VMM does not exit");
}

bool process_reap(int pidfd, const char *(*explain_status)(int status), struct error *how)
{
    siginfo_t end = {0};
    if (waitid(P_PIDFD, (id_t)pidfd, &end, WEXITED | WNOHANG) != 0 || end.si_pid == 0) {
        /* It was an earlier worker's child. */
        error_set(how, ERR_INTERNAL, "the VMM exited");
    } else if (end.si_code != CLD_EXITED) {
        error_set(how, ERR_INTERNAL, "the VMM was killed by signal %d (%s)", end.si_status,
                  strsignal(end.si_status));
    } else if (end.si_status != 0) {
        const char *meaning = explain_status == NULL ? NULL : explain_status(end.si_status);
        error_set(how, ERR_INTERNAL, "the VMM exited with status %d%s%s", end.si_status,
                  meaning == NULL ? "" : ": ", meaning == NULL ? "" : meaning);
    } else {
        error_set(how, ERR_INTERNAL, "the VMM exited, as it does when a guest halts or crashes");
    }
    return end.si_pid == 0 || (end.si_code == CLD_KILLED && end.si_status == SIGKILL);
}
