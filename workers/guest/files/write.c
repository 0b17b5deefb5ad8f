/* WRITE_FILE. The bytes gather in a draft, and until EOF nothing else changes: not even the parents
 * are made. Then the draft takes the file's name. Where that would be wrong (an append, a file with
 * other hard links) or is impossible (a mount point, /proc), it is copied into the file instead. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "disk.h"
#include "draft.h"
#include "files.h"
#include "metadata.h"
#include "once.h"
#include "path.h"

/* For the drafts of files whose own folder takes no new ones. */
#define SPARE_FOLDER "/tmp"

struct writing {
    char *target; /* where the path's links end */
    struct draft draft;
    bool in_spare_folder;
};

static int open_folder(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The target's folder, or with `parents` the nearest one above it that exists. */
static int open_nearest_folder(const char *target, bool parents)
{
    AUTO_FREE char *path = path_parent(target);
    int folder = open_folder(path);
    while (folder < 0 && errno == ENOENT && parents && !text_equal(path, "/")) {
        AUTO_FREE char *below = path;
        path = path_parent(below);
        folder = open_folder(path);
    }
    return folder;
}

static bool begin(struct job *job, struct error *err)
{
    const struct file_write_request *request = job->request;
    struct writing *writing = job->state;
    writing->draft = NO_DRAFT;
    const char *last_name = path_last_name(request->file.path);
    if (text_is_empty(last_name) || strlen(last_name) > NAME_MAX) {
        return path_unfit(err, request->file.path, "not a file's name, of 1 to 255 bytes");
    }
    writing->target = disk_follow_links(job->path, err);
    if (writing->target == NULL) {
        return false;
    }
    struct stat status;
    bool exists = stat(writing->target, &status) == 0;
    if (exists && !disk_check_regular(job->path, &status, err)) {
        return false;
    }
    AUTO_CLOSE int folder = open_nearest_folder(writing->target, request->parents);
    if (folder >= 0 && draft_open(&writing->draft, folder)) {
        return true;
    }
    if (!exists || errno == ENOSPC || errno == EDQUOT || errno == EROFS) {
        return path_error(err, errno, "write", job->path);
    }
    writing->in_spare_folder = true;
    AUTO_CLOSE int spare = open_folder(SPARE_FOLDER);
    return draft_open(&writing->draft, spare) || path_error(err, errno, "write", job->path);
}

/* `old` is NULL for a new file. Owners and modes are left alone on mounts that have none. */
static bool set_attributes(const struct job *job, int fd, const struct stat *old, struct error *err)
{
    const struct file_write_request *request = job->request;
    uid_t uid = job->user.uid;
    gid_t gid = job->user.gid;
    mode_t mode = NEW_FILE_MODE;
    if (old != NULL && request->set_owner && old->st_uid != uid) {
        mode = old->st_mode & ~(mode_t)(S_ISUID | S_ISGID);
    } else if (old != NULL) {
        uid = old->st_uid;
        gid = request->set_owner ? gid : old->st_gid;
        mode = old->st_mode;
    }
    mode = (request->set_mode ? (mode_t)request->mode : mode) & MODE_BITS;

    struct stat now;
    if (fstat(fd, &now) != 0) {
        return path_error(err, errno, "write", job->path);
    }
    bool changed_owner = (now.st_uid != uid || now.st_gid != gid) && fchown(fd, uid, gid) == 0;
    if (changed_owner || (now.st_mode & MODE_BITS) != mode) {
        fchmod(fd, mode);
    }
    return !request->set_metadata || metadata_replace(fd, request->metadata, err);
}

static bool copy_into_place(const struct job *job, struct error *err)
{
    const struct file_write_request *request = job->request;
    const struct writing *writing = job->state;
    struct stat old;
    AUTO_CLOSE int fd =
        disk_open_regular(writing->target, O_WRONLY | (request->append ? O_APPEND : 0), &old, err);
    if (fd < 0) {
        return false;
    }
    /* Room is claimed first, so that a full disk stops the write before it begins. */
    off_t size = lseek(writing->draft.fd, 0, SEEK_END);
    off_t start = request->append ? old.st_size : 0;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, start, size) != 0 &&
        (errno == ENOSPC || errno == EDQUOT)) {
        return path_error(err, errno, "write", job->path);
    }
    if (!set_attributes(job, fd, &old, err)) {
        return false;
    }
    bool must_shrink = !request->append && old.st_size > size;
    if (lseek(writing->draft.fd, 0, SEEK_SET) != 0 || !disk_copy(writing->draft.fd, fd) ||
        (must_shrink && ftruncate(fd, size) != 0)) {
        return path_error(err, errno, "write", job->path);
    }
    return true;
}

static bool commit(const struct job *job, struct error *err)
{
    const struct file_write_request *request = job->request;
    struct writing *writing = job->state;
    struct stat old;
    bool exists = stat(writing->target, &old) == 0;
    if (exists && (request->append || old.st_nlink > 1 || writing->in_spare_folder)) {
        return copy_into_place(job, err);
    }
    if (exists) {
        metadata_inherit(writing->draft.fd, writing->target);
    }
    AUTO_FREE char *parent = path_parent(writing->target);
    if (!set_attributes(job, writing->draft.fd, exists ? &old : NULL, err) ||
        (request->parents && !disk_make_folders(parent, &job->user, err))) {
        return false;
    }
    AUTO_CLOSE int folder = open_folder(parent);
    if (folder >= 0 && draft_publish(&writing->draft, folder, path_last_name(writing->target))) {
        return true;
    }
    if (exists && errno == EBUSY) {
        return copy_into_place(job, err);
    }
    return path_error(err, errno, "write", job->path);
}

/* Two appends at once could interleave, or both make the file. */
static bool commit_append(const struct job *job, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool succeeded = commit(job, err);
    pthread_mutex_unlock(&lock);
    return succeeded;
}

static bool write_step(struct job *job, struct error *err)
{
    const struct writing *writing = job->state;
    if (job->is_first_step) {
        return begin(job, err);
    }
    if (!disk_write(writing->draft.fd, job->input)) {
        return path_error(err, errno, "write", job->path);
    }
    const struct file_write_request *request = job->request;
    change_fn change = request->append ? commit_append : commit;
    return !job->input_ended || once_change(job, request->change_id, change, job->path, err);
}

static void write_release(struct job *job)
{
    struct writing *writing = job->state;
    draft_close(&writing->draft);
    free(writing->target);
}

void files_write(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {
        .request_type = file_write_request_type,
        .state_size = sizeof(struct writing),
        .takes_input = true,
        .step = write_step,
        .release = write_release,
    };
    const struct file_write_request *write = request;
    job_start(&kind, stream, write, &write->file);
}
