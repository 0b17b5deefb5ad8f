/* An entry is a folder named KEY.ID. The key stands for all that the boot depends on. The id is new
 * for each boot, since no two boots give the same memory, and so files of two can never be mixed.
 * The manifest is written last: a folder without one is being made, or was abandoned.
 *
 * Each key has two bytes in one lock file, and the kernel releases a dead worker's locks. The
 * build byte is held alone, while an entry is checked or made. The use byte is shared by those who
 * restore from the entry. Eviction needs both. */
#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

#include "store/folders.h"
#include "store/record.h"
#include "store/sparse.h"
#include "vmm/vmm.h"

enum {
    LOCK_KEY_DIGITS = 12,
};

enum lock_byte {
    BYTE_BUILD,
    BYTE_USE,
    BYTES_PER_KEY,
};

static const char manifest_name[] = "manifest";
static const enum vmm_file saved_files[] = {VMM_INITRAMFS, VMM_DISK, VMM_MEMORY, VMM_STATE};

static int open_lock(struct error *err)
{
    AUTO_FREE char *path = text_format("%s/.lock", folders.boots);
    int fd =
        folder_make(folders.boots, 0700, err) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0) {
        error_system(err, errno, "cannot open %s", path);
    }
    return fd;
}

/* `name` begins with a key. */
static bool set_lock(int fd, const char *name, enum lock_byte byte, short type)
{
    char digits[LOCK_KEY_DIGITS + 1];
    text_store(digits, sizeof(digits), name);
    struct flock range = {
        .l_type = type,
        .l_start = (off_t)strtoull(digits, NULL, 16) * BYTES_PER_KEY + byte,
        .l_len = 1,
    };
    return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

static bool verify(const char *folder, struct error *err)
{
    AUTO_FREE struct boot_manifest *manifest =
        record_read(folder, manifest_name, boot_manifest_type(), err);
    if (manifest == NULL) {
        return false;
    }
    if (manifest->files.count != COUNT_OF(saved_files)) {
        return error_set(err, ERR_PROTOCOL, "the manifest of %s is incomplete", folder);
    }
    for (size_t i = 0; i < COUNT_OF(saved_files); i++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, vmm_file_name(saved_files[i]));
        struct digest digest;
        if (!sparse_digest(path, &digest, err)) {
            return false;
        }
        if (!text_equal(digest.hex, manifest->files.items[i].digest)) {
            return error_set(err, ERR_PROTOCOL, "%s is damaged", path);
        }
    }
    return true;
}

static bool consider(void *context, const char *name, struct error *err)
{
    struct cache_entry *entry = context;
    if (entry->complete || text_after(name, entry->key.hex) == NULL) {
        return true;
    }
    AUTO_FREE char *folder = text_format("%s/%s", folders.boots, name);
    if (!verify(folder, err)) {
        log_warn("a saved boot will be made again: %s", err->message);
        return folder_remove(folder, err);
    }
    /* The folder's time is when it was last used. */
    utimensat(AT_FDCWD, folder, NULL, 0);
    entry->folder = TAKE(folder);
    entry->complete = true;
    return true;
}

bool cache_open(struct cache_entry *entry, struct error *err)
{
    AUTO_CLOSE int lock = open_lock(err);
    if (lock < 0) {
        return false;
    }
    if (!set_lock(lock, entry->key.hex, BYTE_BUILD, F_WRLCK) ||
        !set_lock(lock, entry->key.hex, BYTE_USE, F_RDLCK)) {
        return errno == EAGAIN ? error_set(err, ERR_BUSY, "another worker is booting this shape")
                               : error_system(err, errno, "cannot lock the boot cache");
    }
    if (!folder_visit(folders.boots, consider, entry, err)) {
        return false;
    }
    entry->lock = descriptor_take(&lock);
    if (entry->complete) {
        set_lock(entry->lock, entry->key.hex, BYTE_BUILD, F_UNLCK);
        return true;
    }
    entry->folder = text_format("%s/%s.%.16s", folders.boots, entry->key.hex, digest_random().hex);
    return folder_make(entry->folder, 0700, err);
}

bool cache_seal(struct cache_entry *entry, const struct boot_manifest *description,
                struct error *err)
{
    struct digest digests[COUNT_OF(saved_files)];
    struct boot_file files[COUNT_OF(saved_files)];
    for (size_t i = 0; i < COUNT_OF(saved_files); i++) {
        files[i] = (struct boot_file){vmm_file_name(saved_files[i]), digests[i].hex};
        AUTO_FREE char *path = text_format("%s/%s", entry->folder, files[i].name);
        if (!sparse_seal(path, &digests[i], err)) {
            return false;
        }
    }
    struct boot_manifest manifest = *description;
    manifest.files = (struct boot_file_list){files, COUNT_OF(files)};
    if (!record_write(entry->folder, manifest_name, boot_manifest_type(), &manifest, err)) {
        return false;
    }
    entry->complete = true;
    set_lock(entry->lock, entry->key.hex, BYTE_BUILD, F_UNLCK);
    return true;
}

void cache_condemn(const struct cache_entry *entry)
{
    AUTO_FREE char *path = text_format("%s/%s", entry->folder, manifest_name);
    unlink(path);
}

void cache_close(struct cache_entry *entry)
{
    descriptor_release(&entry->lock);
    free(entry->folder);
    *entry = (struct cache_entry){.lock = -1};
}

/* ---- Eviction ---- */

struct candidate {
    char name[NAME_MAX + 1];
    bool complete;
    struct timespec used_at;
};

static bool is_complete(const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s/%s", folders.boots, name, manifest_name);
    return access(path, F_OK) == 0;
}

static bool list_candidate(void *context, const char *name, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/%s", folders.boots, name);
    struct stat status;
    if (stat(folder, &status) == 0) {
        struct candidate candidate = {.complete = is_complete(name), .used_at = status.st_mtim};
        text_store(candidate.name, sizeof(candidate.name), name);
        buffer_append(context, BYTES_OF(&candidate, sizeof(candidate)));
    }
    return true;
}

static int incomplete_then_oldest(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->complete != b->complete) {
        return a->complete ? 1 : -1;
    }
    if (a->used_at.tv_sec != b->used_at.tv_sec) {
        return a->used_at.tv_sec < b->used_at.tv_sec ? -1 : 1;
    }
    return (a->used_at.tv_nsec > b->used_at.tv_nsec) - (a->used_at.tv_nsec < b->used_at.tv_nsec);
}

static bool evict(const struct candidate *candidate)
{
    struct error err;
    AUTO_CLOSE int lock = open_lock(&err);
    AUTO_FREE char *folder = text_format("%s/%s", folders.boots, candidate->name);
    return lock >= 0 && set_lock(lock, candidate->name, BYTE_BUILD, F_WRLCK) &&
           set_lock(lock, candidate->name, BYTE_USE, F_WRLCK) &&
           is_complete(candidate->name) == candidate->complete && folder_remove(folder, &err);
}

bool cache_trim(size_t limit, struct error *err)
{
    AUTO_BUFFER listing = {0};
    if (!folder_visit(folders.boots, list_candidate, &listing, err)) {
        return false;
    }
    struct candidate *candidates = (struct candidate *)listing.data;
    size_t count = listing.size / sizeof(*candidates);
    if (count > 0) {
        qsort(candidates, count, sizeof(*candidates), incomplete_then_oldest);
    }
    size_t left = count;
    for (size_t i = 0; i < count; i++) {
        if ((!candidates[i].complete || left > limit) && evict(&candidates[i])) {
            left--;
        }
    }
    return true;
}
