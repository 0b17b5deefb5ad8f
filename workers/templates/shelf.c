/* A file's time of access is when it was last used. Nothing is synced: each new worker checks what
 * it finds. A VM has links of its own, so eviction takes nothing from one that runs. */
#include "shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "store/folders.h"

#define DRAFTS "drafts"

enum {
    FILE_MODE = 0444,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map hold_counts; /* size_t, by name */
static struct map checked;     /* struct stat, by name */

char *shelf_path(const char *name)
{
    return text_format("%s/templates/%s", folders.state, name);
}

bool shelf_setup(struct error *err)
{
    AUTO_FREE char *drafts = shelf_path(DRAFTS);
    return folder_remove(drafts, err) && folder_make(drafts, 0700, err);
}

void shelf_hold(struct holds *holds, const char *name)
{
    if (map_get(&holds->names, name) != NULL) {
        return;
    }
    map_put(&holds->names, name, text_copy(name));
    pthread_mutex_lock(&lock);
    size_t *count = map_ensure(&hold_counts, name, sizeof(size_t));
    (*count)++;
    pthread_mutex_unlock(&lock);
}

void shelf_release(struct holds *holds)
{
    pthread_mutex_lock(&lock);
    MAP_FOREACH(char, name, &holds->names) {
        size_t *count = map_get(&hold_counts, name);
        if (--*count == 0) {
            free(map_remove(&hold_counts, name));
        }
        free(name);
    }
    pthread_mutex_unlock(&lock);
    map_clear(&holds->names);
}

/* ---- Checking ---- */

static void note_checked(const char *name, const struct stat *status)
{
    struct stat *copy = NEW(struct stat);
    *copy = *status;
    pthread_mutex_lock(&lock);
    free(map_remove(&checked, name));
    map_put(&checked, name, copy);
    pthread_mutex_unlock(&lock);
}

static bool was_checked(const char *name, const struct stat *status)
{
    pthread_mutex_lock(&lock);
    const struct stat *known = map_get(&checked, name);
    bool is_same = known != NULL && known->st_ino == status->st_ino &&
                   known->st_size == status->st_size &&
                   memcmp(&known->st_mtim, &status->st_mtim, sizeof(known->st_mtim)) == 0;
    pthread_mutex_unlock(&lock);
    return is_same;
}

bool shelf_has(const char *name, shelf_check_fn check, const void *context, struct error *err)
{
    AUTO_FREE char *path = shelf_path(name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    if (!was_checked(name, &status) && !check(context, fd)) {
        log_warn("%s is damaged, and will be made again", path);
        unlink(path);
        return error_set(err, ERR_NO_PATH, "%s was damaged", path);
    }
    note_checked(name, &status);
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return true;
}

/* ---- Eviction ---- */

struct candidate {
    char name[sizeof(struct digest) + sizeof(SHELF_JOINED_SUFFIX)];
    struct stat status;
};

static bool list_candidate(void *context, const char *name, struct error *err)
{
    AUTO_FREE char *path = shelf_path(name);
    struct candidate candidate;
    text_store(candidate.name, sizeof(candidate.name), name);
    if (stat(path, &candidate.status) == 0 && S_ISREG(candidate.status.st_mode)) {
        buffer_append(context, BYTES_OF(&candidate, sizeof(candidate)));
    }
    return true;
}

static int least_recent_first(const void *left, const void *right)
{
    const struct timespec *a = &((const struct candidate *)left)->status.st_atim;
    const struct timespec *b = &((const struct candidate *)right)->status.st_atim;
    if (a->tv_sec != b->tv_sec) {
        return a->tv_sec < b->tv_sec ? -1 : 1;
    }
    return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* Freeing blocks can be slow, and the loop takes this lock, so the open file outlasts it. */
static bool evict(const char *name)
{
    AUTO_FREE char *path = shelf_path(name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    pthread_mutex_lock(&lock);
    bool is_evicted = fd >= 0 && map_get(&hold_counts, name) == NULL && unlink(path) == 0;
    if (is_evicted) {
        free(map_remove(&checked, name));
    }
    pthread_mutex_unlock(&lock);
    return is_evicted;
}

static bool disk_has_room(uint64_t size)
{
    struct statvfs disk;
    return statvfs(folders.state, &disk) != 0 ||
           disk.f_bavail * disk.f_frsize >= size + settings.min_free_disk_mib * MIB;
}

/* For `size` more bytes of a draft that has `written`. */
static bool make_room(uint64_t written, uint64_t size, struct error *err)
{
    AUTO_FREE char *folder = shelf_path("");
    AUTO_BUFFER listing = {0};
    if (!folder_visit(folder, list_candidate, &listing, err)) {
        return false;
    }
    struct candidate *candidates = (struct candidate *)listing.data;
    size_t count = listing.size / sizeof(*candidates);
    uint64_t total = written + size;
    for (size_t i = 0; i < count; i++) {
        total += (uint64_t)candidates[i].status.st_size;
    }
    if (count > 0) {
        qsort(candidates, count, sizeof(*candidates), least_recent_first);
    }
    uint64_t limit = settings.template_cache_mib * MIB;
    for (size_t i = 0; i < count && (total > limit || !disk_has_room(size)); i++) {
        if (evict(candidates[i].name)) {
            total -= (uint64_t)candidates[i].status.st_size;
        }
    }
    return disk_has_room(size) ||
           error_set(err, ERR_NO_CAPACITY, "this host's disk has no room for %" PRIu64 " MiB more",
                     size / MIB + 1);
}

/* ---- Drafts ---- */

bool shelf_draft_open(struct shelf_draft *draft, struct error *err)
{

    draft->path = shelf_path(DRAFTS "/XXXXXX");
    draft->fd = mkostemp(draft->path, O_CLOEXEC);
    return draft->fd >= 0 || error_system(err, errno, "cannot make %s", draft->path);
}

bool shelf_draft_extend(struct shelf_draft *draft, uint64_t size, struct error *err)
{
    if (!make_room(draft->room, size, err)) {
        return false;
    }
    draft->room += size;
    return true;
}

bool shelf_draft_commit(struct shelf_draft *draft, const char *name, struct error *err)
{
    AUTO_FREE char *path = shelf_path(name);
    struct stat status;
    if (fchmod(draft->fd, FILE_MODE) != 0 || fstat(draft->fd, &status) != 0 ||
        rename(draft->path, path) != 0) {
        return error_system(err, errno, "cannot make %s", path);
    }
    note_checked(name, &status);
    free(TAKE(draft->path));
    return true;
}

void shelf_draft_close(struct shelf_draft *draft)
{
    if (draft->path != NULL) {
        unlink(draft->path);
    }
    free(TAKE(draft->path));
    descriptor_release(&draft->fd);
}
