/* MAKE_FOLDER, MOVE_FILE and REMOVE_FILE. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "disk.h"
#include "draft.h"
#include "entry.h"
#include "files.h"
#include "metadata.h"
#include "once.h"
#include "path.h"
#include "walk.h"

static bool make_parents(const char *path, const struct user *owner, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    return disk_make_folders(parent, owner, err);
}

static bool make_folder_step(struct job *job, struct error *err)
{
    const struct folder_request *request = job->request;
    if (request->parents && !make_parents(job->path, &job->user, err)) {
        return false;
    }
    if (!disk_make_folder_at(AT_FDCWD, job->path, NEW_FOLDER_MODE, &job->user)) {
        int cause = errno;
        if (cause == EEXIST && !disk_check_folder(job->path, err)) {
            return path_unfit(err, job->path, "already there, and not a directory");
        }
        if (cause != EEXIST || request->exclusive) {
            return path_error(err, cause, "make the directory", job->path);
        }
    }
    return entry_reply(job, job->path, err);
}

void files_make_folder(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {.request_type = folder_request_type,
                                         .step = make_folder_step};
    const struct folder_request *make = request;
    job_start(&kind, stream, make, &make->folder);
}

/* Each of these makes `to` like `from`, or returns false with errno set. */

static bool copy_content(const char *from, const char *to)
{
    AUTO_CLOSE int source = open(from, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (source < 0 || copy < 0 || !disk_copy(source, copy)) {
        return false;
    }
    metadata_inherit(copy, from);
    return true;
}

static bool copy_node(const char *from, const char *to, const struct stat *status)
{
    char text[GUEST_PATH_MAX] = {0};
    switch (status->st_mode & S_IFMT) {
    case S_IFREG:
        return copy_content(from, to);
    case S_IFDIR:
        return mkdir(to, S_IRWXU) == 0;
    case S_IFLNK:
        return readlink(from, text, sizeof(text) - 1) >= 0 && symlink(text, to) == 0;
    default:
        return mknod(to, status->st_mode, status->st_rdev) == 0;
    }
}

static bool copy_entry(const char *from, const char *to, struct error *err)
{
    struct stat status;
    if (lstat(from, &status) != 0 || !copy_node(from, to, &status)) {
        return path_error(err, errno, "move", from);
    }
    if (lchown(to, status.st_uid, status.st_gid) == 0 && !S_ISLNK(status.st_mode)) {
        chmod(to, status.st_mode & MODE_BITS);
    }
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW);
    return true;
}

static bool copy_below(const char *from, const char *to, struct error *err)
{
    struct walk *walk = walk_open(from, 0, (struct texts){0}, err);
    struct walk_item item;
    bool succeeded = walk != NULL;
    while (succeeded && (succeeded = walk_next(walk, &item, err)) && item.path != NULL) {
        AUTO_FREE char *copy = path_join(to, item.name);
        succeeded = copy_entry(item.path, copy, err);
    }
    walk_close(walk);
    return succeeded;
}

/* Between mounts, and for a folder of the image under the overlay, the kernel cannot rename. */
static bool move_by_copying(const char *from, const char *to, bool is_folder, struct error *err)
{
    AUTO_FREE char *parent = path_parent(to);
    AUTO_FREE char *name = text_format(DRAFT_NEW_PREFIX "%d", gettid());
    AUTO_FREE char *copy = path_join(parent, name);
    if (copy_entry(from, copy, err) && (!is_folder || copy_below(from, copy, err)) &&
        (rename(copy, to) == 0 || path_error(err, errno, "move to", to))) {
        return disk_remove_tree(from, err);
    }
    struct error ignored;
    disk_remove_tree(copy, &ignored);
    return false;
}

static bool move_file(const struct job *job, struct error *err)
{
    const struct file_move_request *request = job->request;
    const char *to = request->destination;
    struct stat status;
    if (lstat(job->path, &status) != 0) {
        return path_error(err, errno, "move", job->path);
    }
    if (path_is_within(to, job->path) && !text_equal(to, job->path)) {
        return path_unfit(err, to, "inside what is to be moved");
    }
    if (request->parents && !make_parents(to, &job->user, err)) {
        return false;
    }
    if (rename(job->path, to) == 0) {
        return true;
    }
    return errno == EXDEV ? move_by_copying(job->path, to, S_ISDIR(status.st_mode), err)
                          : path_error(err, errno, "move to", to);
}

static bool move_step(struct job *job, struct error *err)
{
    const struct file_move_request *request = job->request;
    return once_change(job, request->change_id, move_file, request->destination, err);
}

void files_move(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {.request_type = file_move_request_type, .step = move_step};
    struct file_move_request move = *(const struct file_move_request *)request;
    struct error err;
    struct user user;
    AUTO_FREE char *destination = NULL;
    if (text_is_empty(move.source.path) || text_is_empty(move.destination)) {
        error_invalid(&err, "path", "a move needs both a source and a destination");
    } else {
        struct file_place place = {.path = move.destination, .user = move.source.user};
        destination = path_of_place(&place, &user, &err);
    }
    if (destination == NULL) {
        stream_close(stream, &err);
        return;
    }
    move.destination = destination;
    job_start(&kind, stream, &move, &move.source);
}

static bool remove_step(struct job *job, struct error *err)
{
    const struct file_remove_request *request = job->request;
    job->finished = true;
    /* An empty path stands for the default folder, which nobody means to remove that way. */
    if (text_is_empty(request->file.path) || text_equal(job->path, "/")) {
        return error_invalid(err, "path", "the path to remove must be neither empty nor `/`");
    }
    if (remove(job->path) == 0 || errno == ENOENT || errno == ENOTDIR) {
        return true;
    }
    if (errno == ENOTEMPTY && request->recursive) {
        return disk_remove_tree(job->path, err);
    }
    return path_error(err, errno, "remove", job->path);
}

void files_remove(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {.request_type = file_remove_request_type,
                                         .step = remove_step};
    const struct file_remove_request *removal = request;
    job_start(&kind, stream, removal, &removal->file);
}
