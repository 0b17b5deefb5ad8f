/* READ_FILE. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "disk.h"
#include "entry.h"
#include "files.h"
#include "path.h"

enum {
    /* The files of /proc claim to be empty, and those of /sys to be one page. */
    CLAIMED_SIZE_MAX = 4096,
    UNSIZED_FILE_MAX = 16 * MIB,
    DIRECT_ALIGNMENT = 4096,
};

struct reading {
    int fd;
    uint64_t offset;
    uint64_t left;
    bool is_direct;
};

static struct file_span span_of(const struct file_read_request *request, uint64_t size)
{
    struct file_span span = {.size = size, .offset = MIN(request->offset, size)};
    span.length = size - span.offset;
    if (request->length != 0) {
        span.length = MIN(span.length, request->length);
    }
    return span;
}

/* A small file is read to its real end, whatever size it claims. */
static bool read_whole(struct job *job, struct file_span *span, struct error *err)
{
    const struct reading *reading = job->state;
    ssize_t got = 0;
    do {
        got = disk_read(reading->fd, STREAM_CHUNK, &job->data);
        if (got < 0) {
            return path_error(err, errno, "read", job->path);
        }
        if (job->data.size > UNSIZED_FILE_MAX) {
            return path_unfit(err, job->path, "a special file with too much content");
        }
    } while (got == STREAM_CHUNK);
    *span = span_of(job->request, job->data.size);
    buffer_consume(&job->data, span->offset);
    job->data.size = span->length;
    return true;
}

/* Passing such a span through the page cache would only evict the workload's pages, and the
 * cache's upkeep costs several times as much as the read. */
static bool outgrows_cache(uint64_t length)
{
    struct sysinfo system;
    return sysinfo(&system) == 0 && length > (uint64_t)system.totalram * system.mem_unit / 2;
}

static void set_direct(struct reading *reading, bool wanted)
{
    int flags = fcntl(reading->fd, F_GETFL) & ~O_DIRECT;
    reading->is_direct =
        fcntl(reading->fd, F_SETFL, flags | (wanted ? O_DIRECT : 0)) == 0 && wanted;
}

/* Reads the whole blocks around the bytes wanted. `out` is empty, and stays so if they do not all
 * come. */
static bool read_direct(const struct reading *reading, size_t wanted, struct buffer *out)
{
    size_t lead = reading->offset % DIRECT_ALIGNMENT;
    size_t size = roundup(lead + wanted, DIRECT_ALIGNMENT);
    uint8_t *room = buffer_reserve(out, DIRECT_ALIGNMENT + size);
    size_t padding = DIRECT_ALIGNMENT - (uintptr_t)room % DIRECT_ALIGNMENT;
    if (lseek(reading->fd, (off_t)(reading->offset - lead), SEEK_SET) < 0 ||
        read(reading->fd, room + padding, size) < (ssize_t)(lead + wanted)) {
        return false;
    }
    out->size = padding + lead + wanted;
    buffer_consume(out, padding + lead);
    return true;
}

/* Whatever makes a direct read fail, an ordinary one either mends or explains. */
static ssize_t read_batch(struct reading *reading, size_t wanted, struct buffer *out)
{
    if (reading->is_direct) {
        if (read_direct(reading, wanted, out)) {
            return (ssize_t)wanted;
        }
        set_direct(reading, false);
        if (lseek(reading->fd, (off_t)reading->offset, SEEK_SET) < 0) {
            return -1;
        }
    }
    return disk_read(reading->fd, wanted, out);
}

static bool begin(struct job *job, struct error *err)
{
    struct reading *reading = job->state;
    struct stat status;
    reading->fd = disk_open_regular(job->path, O_RDONLY, &status, err);
    if (reading->fd < 0) {
        return false;
    }
    struct file_span span = span_of(job->request, (uint64_t)status.st_size);
    if (status.st_size <= CLAIMED_SIZE_MAX) {
        if (!read_whole(job, &span, err)) {
            return false;
        }
    } else {
        if (lseek(reading->fd, (off_t)span.offset, SEEK_SET) < 0) {
            return path_error(err, errno, "read", job->path);
        }
        posix_fadvise(reading->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
        reading->offset = span.offset;
        reading->left = span.length;
        if (outgrows_cache(span.length)) {
            set_direct(reading, true);
        }
    }
    span.modified_at = entry_modified_at(&status);
    outbox_add(&job->parts, PART_SPAN, file_span_type(), &span);
    return true;
}

static bool read_step(struct job *job, struct error *err)
{
    struct reading *reading = job->state;
    if (job->is_first_step && !begin(job, err)) {
        return false;
    }
    size_t wanted = MIN(reading->left, job->batch);
    ssize_t got = read_batch(reading, wanted, &job->data);
    if (got < 0) {
        return path_error(err, errno, "read", job->path);
    }
    if ((size_t)got < wanted) {
        return error_set(err, ERR_CONFLICT, "the file shrank while it was being read");
    }
    reading->offset += wanted;
    reading->left -= wanted;
    job->finished = reading->left == 0;
    return true;
}

static void read_release(struct job *job)
{
    struct reading *reading = job->state;
    descriptor_release(&reading->fd);
}

void files_read(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {
        .request_type = file_read_request_type,
        .state_size = sizeof(struct reading),
        .step = read_step,
        .release = read_release,
    };
    const struct file_read_request *read = request;
    job_start(&kind, stream, read, &read->file);
}
