/* Making a cgroup costs more than starting a command, so empty ones are used again. */
#include "enclosure.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/list.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "kernel_file.h"
#include "sandbox/workload.h"

enum {
    FOLDER_MODE = 0755,
    SPARES_MAX = 16,
    PIDS_PERCENT = 75,
};

struct enclosure {
    TAILQ_ENTRY(enclosure) link;
    char *name;
    int folder;
    int events;
    int memory_events;
    uint64_t oom_kills;
};

static TAILQ_HEAD(, enclosure) spares = TAILQ_HEAD_INITIALIZER(spares);
static size_t spare_count;
/* Their commands have ended, but left processes behind. */
static TAILQ_HEAD(, enclosure) lingering = TAILQ_HEAD_INITIALIZER(lingering);

static void destroy(struct enclosure *enclosure)
{
    descriptor_release(&enclosure->memory_events);
    descriptor_release(&enclosure->events);
    descriptor_release(&enclosure->folder);
    unlinkat(workload_folder(), enclosure->name, AT_REMOVEDIR);
    free(enclosure->name);
    free(enclosure);
}

static bool open_files(struct enclosure *enclosure)
{
    enclosure->folder = openat(workload_folder(), enclosure->name, O_RDONLY | O_CLOEXEC);
    enclosure->events = openat(enclosure->folder, "cgroup.events", O_RDONLY | O_CLOEXEC);
    enclosure->memory_events = openat(enclosure->folder, "memory.events", O_RDONLY | O_CLOEXEC);
    return enclosure->events >= 0 && enclosure->memory_events >= 0;
}

static struct enclosure *create(struct error *err)
{
    static unsigned long last_number;

    struct enclosure *enclosure = NEW(struct enclosure);
    *enclosure = (struct enclosure){.folder = -1, .events = -1, .memory_events = -1};
    enclosure->name = text_format("command-%lu", ++last_number);
    if (mkdirat(workload_folder(), enclosure->name, FOLDER_MODE) != 0 || !open_files(enclosure)) {
        error_system(err, errno, "cannot make a cgroup for the command");
    } else if (kernel_file_write_number(enclosure->folder, "pids.max",
                                        workload_pids_max() * PIDS_PERCENT / 100, err)) {
        return enclosure;
    }
    destroy(enclosure);
    return NULL;
}

static bool is_populated(const struct enclosure *enclosure)
{
    struct kernel_text storage;
    return kernel_text_number(kernel_file_reread(enclosure->events, &storage), "populated ") != 0;
}

static void keep_as_spare(struct enclosure *enclosure)
{
    if (spare_count == SPARES_MAX) {
        destroy(enclosure);
        return;
    }
    TAILQ_INSERT_HEAD(&spares, enclosure, link);
    spare_count++;
}

static void collect_emptied(void)
{
    struct enclosure *enclosure = NULL;
    TAILQ_FOREACH_SAFE(enclosure, &lingering, link, next) {
        if (!is_populated(enclosure)) {
            TAILQ_REMOVE(&lingering, enclosure, link);
            enclosure_check_oom(enclosure);
            keep_as_spare(enclosure);
        }
    }
}

struct enclosure *enclosure_acquire(struct error *err)
{
    if (TAILQ_EMPTY(&spares)) {
        collect_emptied();
    }
    struct enclosure *enclosure = TAILQ_FIRST(&spares);
    if (enclosure == NULL) {
        return create(err);
    }
    TAILQ_REMOVE(&spares, enclosure, link);
    spare_count--;
    return enclosure;
}

void enclosure_release(struct enclosure *enclosure)
{
    struct kernel_text storage;
    const char *events = kernel_file_reread(enclosure->events, &storage);
    if (text_is_empty(events)) { /* the workload has removed the cgroup */
        destroy(enclosure);
    } else if (kernel_text_number(events, "populated ") != 0) {
        TAILQ_INSERT_TAIL(&lingering, enclosure, link);
    } else {
        keep_as_spare(enclosure);
    }
}

int enclosure_folder(const struct enclosure *enclosure)
{
    return enclosure->folder;
}

bool enclosure_check_oom(struct enclosure *enclosure)
{
    struct kernel_text storage;
    uint64_t before = enclosure->oom_kills;
    enclosure->oom_kills =
        kernel_text_number(kernel_file_reread(enclosure->memory_events, &storage), "oom_kill ");
    return enclosure->oom_kills > before;
}

/* A shell's jobs, and programs such as timeout(1), have groups of their own in the session. */
void enclosure_kill_session(const struct enclosure *enclosure, pid_t leader)
{
    kill(-leader, SIGKILL);
    int fd = openat(enclosure->folder, "cgroup.procs", O_RDONLY | O_CLOEXEC);
    FILE *members = fd < 0 ? NULL : fdopen(fd, "r");
    if (members == NULL) {
        return;
    }
    char line[32];
    while (fgets(line, sizeof(line), members) != NULL) {
        pid_t pid = (pid_t)kernel_text_number(line, "");
        pid_t group = getpgid(pid);
        if (group > 1 && group != leader && getsid(pid) == leader) {
            kill(-group, SIGKILL);
        }
    }
    fclose(members);
}
