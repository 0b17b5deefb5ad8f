/* PACK. The format is GNU tar's, which takes names of any length and any bytes as they are. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "disk.h"
#include "files.h"
#include "job.h"
#include "path.h"
#include "walk.h"

struct packing {
    struct walk *walk;
    struct archive *archive;
    struct walk_item item;
    int fd; /* of the item, while its content is being added */
    uint64_t left;
    struct buffer chunk;
    bool over;
};

static la_ssize_t on_tar_bytes(struct archive *archive, void *context, const void *data,
                               size_t size)
{
    struct job *job = context;
    const struct packing *packing = job->state;
    /* Freeing an archive pads out its unfinished member, which could be of any size. */
    if (packing->over) {
        return -1;
    }
    buffer_append(&job->data, BYTES_OF(data, size));
    return (la_ssize_t)size;
}

static bool tar_error(const struct packing *packing, struct error *err)
{
    return error_set(err, ERR_INTERNAL, "cannot write the archive: %s",
                     archive_error_string(packing->archive));
}

static bool begin(struct job *job, struct error *err)
{
    const struct pack_request *request = job->request;
    struct packing *packing = job->state;
    packing->fd = -1;
    packing->walk = walk_open(job->path, 0, request->globs, err);
    if (packing->walk == NULL) {
        return false;
    }
    packing->archive = archive_write_new();
    archive_write_set_format_gnutar(packing->archive);
    archive_write_set_bytes_per_block(packing->archive, 0);
    return archive_write_open(packing->archive, job, NULL, on_tar_bytes, NULL) == ARCHIVE_OK ||
           tar_error(packing, err);
}

static bool write_header(struct packing *packing, const struct stat *status, struct error *err)
{
    struct archive_entry *header = archive_entry_new();
    archive_entry_copy_stat(header, status);
    archive_entry_copy_pathname(header, packing->item.name);
    char text[GUEST_PATH_MAX] = {0};
    if (S_ISLNK(status->st_mode) && readlink(packing->item.path, text, sizeof(text) - 1) >= 0) {
        archive_entry_copy_symlink(header, text);
    }
    int result = archive_write_header(packing->archive, header);
    archive_entry_free(header);
    return result >= ARCHIVE_WARN || tar_error(packing, err);
}

/* Devices, pipes and sockets are left out, and so is whatever has gone meanwhile. */
static bool add_item(struct packing *packing, struct error *err)
{
    const char *path = packing->item.path;
    struct stat status;
    if (lstat(path, &status) != 0) {
        return errno == ENOENT || path_error(err, errno, "read", path);
    }
    if (S_ISREG(status.st_mode)) {
        descriptor_release(&packing->fd);
        packing->fd = disk_open_regular(path, O_RDONLY | O_NOFOLLOW, &status, err);
        if (packing->fd < 0) {
            return err->code == ERR_NO_PATH;
        }
        packing->left = (uint64_t)status.st_size;
    } else if (!S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
        return true;
    }
    return write_header(packing, &status, err);
}

static bool add_content(struct packing *packing, struct error *err)
{
    size_t wanted = MIN(packing->left, STREAM_CHUNK);
    buffer_consume(&packing->chunk, packing->chunk.size);
    if (disk_read(packing->fd, wanted, &packing->chunk) < 0) {
        return path_error(err, errno, "read", packing->item.path);
    }
    if (packing->chunk.size < wanted) {
        return error_set(err, ERR_CONFLICT, "`%s` shrank while it was being read",
                         packing->item.path);
    }
    packing->left -= wanted;
    return archive_write_data(packing->archive, packing->chunk.data, wanted) >= 0 ||
           tar_error(packing, err);
}

static bool pack_more(struct job *job, struct error *err)
{
    struct packing *packing = job->state;
    if (packing->left > 0) {
        return add_content(packing, err);
    }
    if (!walk_next(packing->walk, &packing->item, err)) {
        return false;
    }
    if (packing->item.path != NULL) {
        return add_item(packing, err);
    }
    job->finished = true;
    return archive_write_close(packing->archive) == ARCHIVE_OK || tar_error(packing, err);
}

static bool pack_step(struct job *job, struct error *err)
{
    bool succeeded = !job->is_first_step || begin(job, err);
    while (succeeded && !job->finished && job->data.size < job->batch) {
        succeeded = pack_more(job, err);
    }
    return succeeded;
}

static void pack_release(struct job *job)
{
    struct packing *packing = job->state;
    packing->over = true;
    archive_write_free(packing->archive);
    descriptor_release(&packing->fd);
    buffer_free(&packing->chunk);
    walk_close(packing->walk);
}

void files_pack(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {
        .request_type = pack_request_type,
        .state_size = sizeof(struct packing),
        .step = pack_step,
        .release = pack_release,
    };
    const struct pack_request *pack = request;
    job_start(&kind, stream, pack, &pack->folder);
}
