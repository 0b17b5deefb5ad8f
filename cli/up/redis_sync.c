#include "redis_sync.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    INTERVAL_MS = 1000,
    RESERVE_BYTES = 16 * 1024 * 1024,
};

static char *log_folder;
static struct timer *timer;

/* Blocks past a file's end are its own, so what sandboxes write cannot take them. Where this fails,
 * Redis lives on what is left of the last reserve. */
static void reserve_room(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        fallocate(fd, FALLOC_FL_KEEP_SIZE, status.st_size, RESERVE_BYTES);
    }
}

/* Redis makes and removes files here as it goes, so one that is missing is no failure. */
static bool sync_files(void *context, struct error *err)
{
    DIR *folder = opendir(log_folder);
    bool synced = true;
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        AUTO_CLOSE int fd = entry->d_name[0] == '.'
                                ? -1
                                : openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fnmatch("*.incr.aof", entry->d_name, 0) == 0) {
            reserve_room(dirfd(folder), entry->d_name);
        }
        if (fd >= 0 && fdatasync(fd) != 0) {
            synced = error_system(err, errno, "cannot sync %s/%s", log_folder, entry->d_name);
        }
    }
    if (folder != NULL) {
        closedir(folder);
    }
    return synced;
}

static void on_synced(void *context, const struct error *err)
{
    if (err != NULL) {
        log_warn("%s", err->message);
    }
    timer_start(timer, INTERVAL_MS);
}

static void on_timer(void *context)
{
    work_run(sync_files, on_synced, NULL);
}

void redis_sync_start(const char *folder)
{
    log_folder = text_format("%s/appendonlydir", folder);
    timer = timer_new(on_timer, NULL);
    timer_start(timer, INTERVAL_MS);
}
