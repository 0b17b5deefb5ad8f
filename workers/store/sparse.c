#include "sparse.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

enum {
    PAGE = 4096,
    CHUNK = 64 * PAGE,
};

/* Told of each run of pages that are all zeros, or all not. Fails with errno set. */
typedef bool (*run_fn)(void *context, off_t offset, struct bytes run, bool zeros);

static struct bytes first_page(struct bytes bytes)
{
    return BYTES_OF(bytes.data, MIN(bytes.size, (size_t)PAGE));
}

static bool starts_with_zeros(struct bytes bytes)
{
    static const uint8_t zeros[PAGE];
    return memcmp(bytes.data, zeros, first_page(bytes).size) == 0;
}

static bool visit_runs(off_t offset, struct bytes chunk, run_fn visit, void *context)
{
    while (chunk.size > 0) {
        bool zeros = starts_with_zeros(chunk);
        size_t size = PAGE;
        while (size < chunk.size && starts_with_zeros(bytes_after(chunk, size)) == zeros) {
            size += PAGE;
        }
        size = MIN(size, chunk.size);
        if (!visit(context, offset, BYTES_OF(chunk.data, size), zeros)) {
            return false;
        }
        offset += (off_t)size;
        chunk = bytes_after(chunk, size);
    }
    return true;
}

static bool visit_data(int fd, run_fn visit, void *context)
{
    AUTO_FREE uint8_t *chunk = memory_resize(NULL, CHUNK);
    off_t offset = 0;
    while ((offset = lseek(fd, offset, SEEK_DATA)) >= 0) {
        off_t end = lseek(fd, offset, SEEK_HOLE);
        if (end < 0) {
            return false;
        }
        offset -= offset % PAGE;
        while (offset < end) {
            ssize_t got = pread(fd, chunk, MIN(roundup(end - offset, PAGE), CHUNK), offset);
            if (got <= 0 || !visit_runs(offset, BYTES_OF(chunk, got), visit, context)) {
                return false;
            }
            offset += got;
        }
    }
    return errno == ENXIO;
}

int sparse_create(const char *path, off_t size, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, size) != 0) {
        error_system(err, errno, "cannot create %s", path);
        return -1;
    }
    return descriptor_take(&fd);
}

static bool copy_run(void *context, off_t offset, struct bytes run, bool zeros)
{
    const int *destination = context;
    while (!zeros && run.size > 0) {
        ssize_t written = pwrite(*destination, run.data, run.size, offset);
        if (written < 0) {
            return false;
        }
        offset += written;
        run = bytes_after(run, (size_t)written);
    }
    return true;
}

bool sparse_copy(int source, int destination, struct error *err)
{
    if (ioctl(destination, FICLONE, source) == 0 || visit_data(source, copy_run, &destination)) {
        return true;
    }
    return error_system(err, errno, "cannot copy a disk");
}

bool sparse_write(int fd, off_t offset, struct bytes data, struct error *err)
{
    return copy_run(&fd, offset, data, false) || error_system(err, errno, "cannot write");
}

struct visit {
    data_fn visit;
    void *context;
    struct error *err;
    bool refused;
};

static bool pass_run(void *context, off_t offset, struct bytes run, bool zeros)
{
    struct visit *visit = context;
    visit->refused = !zeros && !visit->visit(visit->context, offset, run, visit->err);
    return !visit->refused;
}

bool sparse_visit(int fd, data_fn visit, void *context, struct error *err)
{
    struct visit state = {.visit = visit, .context = context, .err = err};
    return visit_data(fd, pass_run, &state) ||
           (!state.refused && error_system(err, errno, "cannot read"));
}

bool sparse_measure(const char *path, uint64_t *size, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    *size = 0;
    off_t data = 0;
    off_t hole = 0;
    while (fd >= 0 && (data = lseek(fd, hole, SEEK_DATA)) >= 0 &&
           (hole = lseek(fd, data, SEEK_HOLE)) >= 0) {
        *size += (uint64_t)(hole - data);
    }
    return errno == ENXIO || error_system(err, errno, "cannot measure %s", path);
}

bool sparse_sync(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || error_system(err, errno, "cannot sync %s", path);
}

struct scan {
    int fd;
    bool seal;
    EVP_MD_CTX *hash;
};

static void hash_number(EVP_MD_CTX *hash, off_t number)
{
    uint64_t encoded = htole64((uint64_t)number);
    EVP_DigestUpdate(hash, &encoded, sizeof(encoded));
}

static bool scan_run(void *context, off_t offset, struct bytes run, bool zeros)
{
    const struct scan *scan = context;
    if (zeros && scan->seal) {
        /* Where this fails, the file is only larger than it need be. */
        fallocate(scan->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, (off_t)run.size);
    }
    for (size_t done = 0; !zeros && done < run.size; done += PAGE) {
        struct bytes page = first_page(bytes_after(run, done));
        hash_number(scan->hash, offset + (off_t)done);
        EVP_DigestUpdate(scan->hash, page.data, page.size);
    }
    return true;
}

static bool scan_file(struct scan *scan, struct digest *digest)
{
    struct stat status;
    if (scan->fd < 0 || fstat(scan->fd, &status) != 0) {
        return false;
    }
    EVP_DigestInit(scan->hash, EVP_sha256());
    hash_number(scan->hash, status.st_size);
    if (!visit_data(scan->fd, scan_run, scan)) {
        return false;
    }
    uint8_t raw[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    EVP_DigestFinal(scan->hash, raw, &size);
    AUTO_BUFFER hex = {0};
    hex_encode(BYTES_OF(raw, size), &hex);
    text_store(digest->hex, sizeof(digest->hex), buffer_text(&hex));
    return !scan->seal || (fchmod(scan->fd, 0400) == 0 && fsync(scan->fd) == 0);
}

static bool scan_path(const char *path, bool seal, struct digest *digest, struct error *err)
{
    AUTO_CLOSE int fd = open(path, (seal ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    struct scan scan = {.fd = fd, .seal = seal, .hash = EVP_MD_CTX_new()};
    bool scanned = scan_file(&scan, digest) ||
                   error_system(err, errno, "cannot %s %s", seal ? "store" : "read", path);
    EVP_MD_CTX_free(scan.hash);
    return scanned;
}

bool sparse_digest(const char *path, struct digest *digest, struct error *err)
{
    return scan_path(path, false, digest, err);
}

bool sparse_seal(const char *path, struct digest *digest, struct error *err)
{
    return scan_path(path, true, digest, err);
}
