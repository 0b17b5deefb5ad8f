#include "member.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"

bool member_remove(const char *path, struct error *err)
{
    if (unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR) {
        return true;
    }
    return errno == EISDIR ? disk_remove_tree(path, err) : path_error(err, errno, "remove", path);
}

/* False with errno set. Nothing is ever opened that was there before, such as a device. */
static bool create(const char *path, struct archive_entry *header, int *fd)
{
    const char *target = archive_entry_symlink(header);
    struct stat status;
    switch (archive_entry_filetype(header)) {
    case AE_IFDIR:
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            return true;
        }
        return mkdir(path, NEW_FOLDER_MODE) == 0;
    case AE_IFLNK:
        return symlink(target == NULL ? "" : target, path) == 0;
    case AE_IFREG:
        *fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
        return *fd >= 0;
    default:
        return mknod(path, archive_entry_filetype(header), archive_entry_rdev(header)) == 0;
    }
}

static bool create_or_link(const char *path, struct archive_entry *header, int *fd)
{
    const char *other_name = archive_entry_hardlink(header);
    return other_name != NULL ? link(other_name, path) == 0 : create(path, header, fd);
}

bool member_make(const char *path, struct archive_entry *header, int *fd, struct error *err)
{
    *fd = -1;
    if (create_or_link(path, header, fd)) {
        return true;
    }
    AUTO_FREE char *parent = path_parent(path);
    bool has_room = errno == EEXIST ? member_remove(path, err)
                                    : disk_make_folders(parent, &(struct user){0}, err);
    return has_room && (create_or_link(path, header, fd) || path_error(err, errno, "make", path));
}

static void set_attributes(const char *path, struct archive_entry *header)
{
    const char *name = NULL;
    const void *value = NULL;
    size_t size = 0;
    archive_entry_xattr_reset(header);
    while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
        /* An overlay would obey its own. Some, such as a Mac's, have no place on Linux. */
        if (text_after(name, "trusted.overlay.") == NULL &&
            lsetxattr(path, name, value, size, 0) != 0 && errno != ENOTSUP) {
            fprintf(stderr, "warning: %s has lost its attribute %s\n", path, name);
        }
    }
}

/* A change of owner clears set-uid bits and capabilities, so it comes first. */
bool member_finish(const char *path, struct archive_entry *header, struct error *err)
{
    if (archive_entry_hardlink(header) != NULL) {
        return true;
    }
    bool is_link = archive_entry_filetype(header) == AE_IFLNK;
    if (lchown(path, (uid_t)archive_entry_uid(header), (gid_t)archive_entry_gid(header)) != 0 ||
        (!is_link && chmod(path, archive_entry_perm(header)) != 0)) {
        return path_error(err, errno, "set the owner and mode of", path);
    }
    set_attributes(path, header);
    struct timespec time = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)};
    utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
    return true;
}
