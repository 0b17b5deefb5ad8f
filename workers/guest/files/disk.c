#include "disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "path.h"

enum {
    COPY_SIZE = 256 * KIB,
    LINKS_FOLLOWED_MAX = 40, /* as in the kernel */
    REMOVE_DEPTH_MAX = 1024,
};

bool disk_check_regular(const char *path, const struct stat *status, struct error *err)
{
    if (S_ISDIR(status->st_mode)) {
        return path_unfit(err, path, "a directory");
    }
    return S_ISREG(status->st_mode) || path_unfit(err, path, "not a regular file");
}

bool disk_check_folder(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return path_error(err, errno, "open", path);
    }
    return S_ISDIR(status.st_mode) || path_unfit(err, path, "not a directory");
}

int disk_open_regular(const char *path, int flags, struct stat *status, struct error *err)
{
    if (stat(path, status) == 0 && !disk_check_regular(path, status, err)) {
        return -1;
    }
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) != 0) {
        path_error(err, errno, "open", path);
        return -1;
    }
    return disk_check_regular(path, status, err) ? descriptor_take(&fd) : -1;
}

bool disk_write(int fd, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (written < 0) {
            return false;
        }
        bytes = bytes_after(bytes, (size_t)written);
    }
    return true;
}

ssize_t disk_read(int fd, size_t size, struct buffer *out)
{
    uint8_t *room = buffer_reserve(out, size);
    size_t total = 0;
    while (total < size) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room + total, size - total));
        if (got < 0 && errno != EAGAIN) {
            return -1;
        }
        if (got <= 0) {
            break;
        }
        total += (size_t)got;
    }
    out->size += total;
    return (ssize_t)total;
}

bool disk_copy(int from, int to)
{
    AUTO_BUFFER chunk = {0};
    ssize_t got = 0;
    while ((got = disk_read(from, COPY_SIZE, &chunk)) > 0) {
        if (!disk_write(to, buffer_bytes(&chunk))) {
            return false;
        }
        buffer_consume(&chunk, chunk.size);
    }
    return got == 0;
}

char *disk_follow_links(const char *path, struct error *err)
{
    AUTO_FREE char *current = text_copy(path);
    for (int followed = 0; followed < LINKS_FOLLOWED_MAX; followed++) {
        char text[GUEST_PATH_MAX] = {0};
        if (readlink(current, text, sizeof(text) - 1) < 0) {
            return TAKE(current);
        }
        AUTO_FREE char *parent = path_parent(current);
        free(current);
        current = text[0] == '/' ? text_copy(text) : path_join(parent, text);
    }
    path_error(err, ELOOP, "follow", path);
    return NULL;
}

bool disk_make_folder_at(int parent, const char *name, mode_t mode, const struct user *owner)
{
    if (mkdirat(parent, name, mode) != 0) {
        return false;
    }
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    /* The umask has trimmed the mode. Some mounts have neither owners nor modes. */
    if (fchown(fd, owner->uid, owner->gid) == 0 && mode != NEW_FOLDER_MODE) {
        fchmod(fd, mode);
    }
    return true;
}

bool disk_make_folders(const char *path, const struct user *owner, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        AUTO_FREE char *prefix = text_copy(path);
        for (size_t end = 1; path[end - 1] != '\0'; end++) {
            if (path[end] != '/' && path[end] != '\0') {
                continue;
            }
            prefix[end] = '\0';
            if (!disk_make_folder_at(AT_FDCWD, prefix, NEW_FOLDER_MODE, owner) && errno != EEXIST) {
                return path_error(err, errno, "make the directory", prefix);
            }
            prefix[end] = path[end];
        }
    }
    return disk_check_folder(path, err);
}

int disk_open_at(int folder, const char *name, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (uint64_t)(flags | O_CLOEXEC), .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, name, &how, sizeof(how));
}

/* Returns 0 or an errno. */
static int remove_at(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) {
        return 0;
    }
    if (errno != EISDIR) {
        return errno;
    }
    if (depth == REMOVE_DEPTH_MAX) {
        return ENAMETOOLONG;
    }
    int fd =
        disk_open_at(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (fd < 0) {
        return errno == EXDEV ? EBUSY : errno;
    }
    DIR *folder = fdopendir(fd);
    int failure = 0;
    for (const struct dirent *entry = NULL; failure == 0 && (entry = readdir(folder)) != NULL;) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
            failure = remove_at(fd, entry->d_name, depth + 1);
        }
    }
    closedir(folder);
    if (failure == 0 && unlinkat(parent, name, AT_REMOVEDIR) != 0 && errno != ENOENT) {
        return errno;
    }
    return failure;
}

bool disk_remove_tree(const char *path, struct error *err)
{
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = open(parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int failure = parent < 0 ? errno : remove_at(parent, path_last_name(path), 0);
    return failure == 0 || failure == ENOENT || path_error(err, failure, "remove", path);
}
