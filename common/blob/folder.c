/* A store in a folder: each object is a file, and a grant is its path. An object is written under
 * a name with a leading dot, synced, and then renamed. All of it runs on the thread pool. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "driver.h"
#include "range_file.h"

enum {
    /* The daemons may run as several users of one group. */
    FOLDER_MODE = 0770,
    FILE_MODE = 0660,
    COPY_STEP = 64 * MIB,
};

static char *root;

struct access {
    char *path;
    char *source; /* the file to copy */
    uint64_t offset;
    size_t length;
    struct bytes content;
    struct blob_writer *writer;
    bool is_last;
    struct buffer result;
    done_fn done;
    blob_fn got;
    void *context;
};

static void on_done(void *context, const struct error *err)
{
    AUTO_FREE struct access *access = context;
    struct error failure;
    if (err != NULL) {
        bool is_missing = access->got != NULL && err->code == ERR_NO_PATH;
        error_set(&failure, is_missing ? ERR_NOT_FOUND : ERR_UNAVAILABLE, "the blob store: %s",
                  err->message);
        err = &failure;
    }
    if (access->got != NULL) {
        access->got(access->context, buffer_bytes(&access->result), err);
    } else {
        access->done(access->context, err);
    }
    free(access->path);
    free(access->source);
    buffer_free(&access->result);
}

static void run(work_fn work, struct access what)
{
    struct access *access = NEW(struct access);
    *access = what;
    work_run(work, on_done, access);
}

static char *path_of_key(const char *key)
{
    return text_format("%s/%s", root, key);
}

static char *path_of_url(const char *url)
{
    return text_copy(text_after(url, FILE_SCHEME));
}

/* ---- Reading and writing ---- */

static bool read_range(void *context, struct error *err)
{
    struct access *access = context;
    return file_read_range(access->path, access->offset, access->length, &access->result, err);
}

static void get(const char *url, uint64_t offset, size_t length, blob_fn done, void *context)
{
    run(read_range, (struct access){.path = path_of_url(url),
                                    .offset = offset,
                                    .length = length,
                                    .got = done,
                                    .context = context});
}

static bool copy_from(const char *path, int destination, struct error *err)
{
    AUTO_CLOSE int source = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = source < 0 ? -1 : 1;
    while (count > 0) {
        count = sendfile(destination, source, NULL, COPY_STEP);
    }
    return count == 0 || error_system(err, errno, "cannot copy %s", path);
}

static bool fill(const struct access *access, int fd, struct error *err)
{
    return (access->source != NULL ? copy_from(access->source, fd, err)
                                   : file_write_all(fd, access->content, err)) &&
           ((fchmod(fd, FILE_MODE) == 0 && fdatasync(fd) == 0) ||
            error_system(err, errno, "cannot write %s", access->path));
}

static char *folder_of(const char *path)
{
    return text_of_bytes(BYTES_OF(path, (size_t)(strrchr(path, '/') - path)));
}

/* Redis will say that the object is there, so its name too must outlast a loss of power. EINVAL is
 * from a file system that has no way to sync a folder. */
static bool publish(const char *draft, const char *path, struct error *err)
{
    AUTO_FREE char *name = folder_of(path);
    AUTO_CLOSE int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && rename(draft, path) == 0 && (fsync(folder) == 0 || errno == EINVAL)) ||
           error_system(err, errno, "cannot write %s", path);
}

/* Returns its descriptor, or -1, and appends its path to `draft`. */
static int open_draft(const char *path, struct buffer *draft, struct error *err)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *name = text_format("%s/.draft-XXXXXX", folder);
    if (!folder_make(folder, FOLDER_MODE, err)) {
        return -1;
    }
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0) {
        error_system(err, errno, "cannot write in %s", folder);
    } else {
        buffer_append_text(draft, name);
    }
    return fd;
}

static bool write_object(void *context, struct error *err)
{
    const struct access *access = context;
    AUTO_BUFFER draft_path = {0};
    AUTO_CLOSE int fd = open_draft(access->path, &draft_path, err);
    if (fd < 0) {
        return false;
    }
    const char *draft = buffer_text(&draft_path);
    if (fill(access, fd, err) && publish(draft, access->path, err)) {
        return true;
    }
    unlink(draft);
    return false;
}

static void put(const char *url, struct bytes bytes, done_fn done, void *context)
{
    run(write_object, (struct access){
                          .path = path_of_url(url),
                          .content = bytes,
                          .done = done,
                          .context = context,
                      });
}

static void upload(const struct blob_grant *grant, const char *path, done_fn done, void *context)
{
    run(write_object, (struct access){
                          .path = path_of_url(grant->url),
                          .source = text_copy(path),
                          .done = done,
                          .context = context,
                      });
}

static bool append_piece(void *context, struct error *err)
{
    const struct access *access = context;
    struct buffer *draft = &access->writer->note;
    bool is_first = draft->size == 0;
    AUTO_CLOSE int fd = is_first ? open_draft(access->path, draft, err)
                                 : open(buffer_text(draft), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0) {
        return is_first ? false : error_system(err, errno, "cannot write %s", access->path);
    }
    if (!access->is_last) {
        return file_write_all(fd, access->content, err);
    }
    access->writer->is_whole =
        fill(access, fd, err) && publish(buffer_text(draft), access->path, err);
    return access->writer->is_whole;
}

static void write_piece(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
                        void *context)
{
    run(append_piece, (struct access){
                          .path = path_of_url(writer->grant->url),
                          .content = piece,
                          .writer = writer,
                          .is_last = is_last,
                          .done = done,
                          .context = context,
                      });
}

static bool remove_draft(void *context, struct error *err)
{
    unlink(((const struct access *)context)->path);
    return true;
}

static void on_draft_removed(void *context, const struct error *err)
{
}

static void abandon(const struct blob_writer *writer)
{
    if (writer->note.size > 0) {
        run(remove_draft, (struct access){.path = text_of_bytes(buffer_bytes(&writer->note)),
                                          .done = on_draft_removed});
    }
}

/* ---- Removing ---- */

static bool remove_path(void *context, struct error *err)
{
    const struct access *access = context;
    return folder_remove(access->path, err);
}

static void remove_key(const char *key, done_fn done, void *context)
{
    run(remove_path, (struct access){.path = path_of_key(key), .done = done, .context = context});
}

static bool open_folder(const char *place, struct error *err)
{
    if (place[0] != '/') {
        return error_set(err, ERR_INVALID,
                         "`%s` is neither an absolute path nor s3://BUCKET/PREFIX", place);
    }
    free(root);
    root = text_copy(place);
    return folder_make(root, FOLDER_MODE, err);
}

static char *url_of(const char *method, const char *key)
{
    return text_format(FILE_SCHEME "%s/%s", root, key);
}

const struct blob_driver folder_driver = {
    .open = open_folder,
    .url_of = url_of,
    .remove_all = remove_key,
    .remove = remove_key,
    .get = get,
    .put = put,
    .upload = upload,
    .write = write_piece,
    .abandon = abandon,
};
