#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/blob/job_archive.h"
#include "common/core/memory.h"
#include "common/host/file.h"
#include "store/folders.h"

enum {
    PENDING_MAX = 1 * MIB,
    READ_SIZE = 256 * KIB,
};

/* Keeps the whole records of output, and cuts off whatever follows them. */
static bool recover(void *context, struct error *err)
{
    struct spool *spool = context;
    spool->fd = open(spool->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (spool->fd < 0) {
        return error_system(err, errno, "cannot open %s", spool->path);
    }
    AUTO_BUFFER records = {0};
    for (ssize_t count = 1; count > 0;) {
        size_t before = records.size;
        AUTO_FREE struct job_output *output = job_archive_take_output(&records, err);
        if (output != NULL) {
            spool->size += before - records.size;
            spool->output_offset = output->offset + output->bytes.size;
            continue;
        }
        if (err->code != ERR_NOT_READY) {
            break;
        }
        count = read(spool->fd, buffer_reserve(&records, READ_SIZE), READ_SIZE);
        if (count < 0) {
            return error_system(err, errno, "cannot read %s", spool->path);
        }
        records.size += (size_t)count;
    }
    return ftruncate(spool->fd, (off_t)spool->size) == 0 ||
           error_system(err, errno, "cannot shorten %s", spool->path);
}

static bool write_out(void *context, struct error *err)
{
    struct spool *spool = context;
    return file_write_all(spool->fd, buffer_bytes(&spool->writing), err) ||
           error_wrap(err, "cannot keep the job's results");
}

static void on_written(void *context, const struct error *err)
{
    struct spool *spool = context;
    buffer_free(&spool->writing);
    spool->is_busy = err == NULL && spool->pending.size > 0;
    if (spool->is_busy) {
        spool->writing = spool->pending;
        spool->pending = (struct buffer){0};
        work_run(write_out, on_written, spool);
    } else {
        spool->on_idle(spool->context, err);
    }
}

void spool_open(struct spool *spool)
{
    spool->is_busy = true;
    work_run(recover, on_written, spool);
}

bool spool_add(struct spool *spool, struct bytes bytes)
{
    buffer_append(&spool->pending, bytes);
    spool->size += bytes.size;
    if (!spool->is_busy && bytes.size > 0) {
        on_written(spool, NULL);
    }
    return spool->pending.size < PENDING_MAX;
}

void spool_close(struct spool *spool)
{
    descriptor_release(&spool->fd);
    buffer_free(&spool->pending);
    folder_discard(TAKE(spool->path));
}
