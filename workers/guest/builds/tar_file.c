/* The sandbox's own programs decompress, which keeps those libraries out of every guest's agent. */
#include "tar_file.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "boot/mounts.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"
#include "jail.h"

enum {
    READ_SIZE = 256 * KIB,
    MAGIC_SIZE = 4,
    DIGEST_DIGITS = 64,
    TAR_MAGIC_OFFSET = 257,
};

static const struct {
    const char *magic;
    const char *argv[4];
} formats[] = {
    {"\x1f\x8b\x08", {"gzip", "-dc"}},
    {"\x28\xb5\x2f\xfd", {"zstd", "-dc", "--long=31"}},
    {"\x50\x2a\x4d\x18", {"zstd", "-dc", "--long=31"}}, /* a skippable frame, as pzstd begins */
    {"\xfd\x37\x7a\x58", {"xz", "-dc"}},
    {"BZh", {SYSTEM_FOLDER "/bin/busybox", "bzcat"}},
};

/* Returns a descriptor of the program's output, or -1. */
static int filter(const char *const *argv, int input, pid_t *child, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_system(err, errno, "cannot make a pipe");
        return -1;
    }
    AUTO_CLOSE int output = ends[0];
    AUTO_CLOSE int programs_end = ends[1];
    fcntl(output, F_SETPIPE_SZ, MIB);
    *child = jail_spawn_outside(argv, input, programs_end, err);
    return *child < 0 ? -1 : descriptor_take(&output);
}

static bool open_content(struct tar_file *tar, int file, struct error *err)
{
    *tar = (struct tar_file){.content = -1};
    char magic[MAGIC_SIZE] = {0};
    if (pread(file, magic, sizeof(magic), 0) < 0 || lseek(file, 0, SEEK_SET) != 0) {
        return error_system(err, errno, "cannot read the archive");
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (memcmp(magic, formats[i].magic, strlen(formats[i].magic)) == 0) {
            tar->content = filter(formats[i].argv, file, &tar->decompressor, err);
            return tar->content >= 0;
        }
    }
    tar->content = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return tar->content >= 0 || error_system(err, errno, "cannot read the archive");
}

static bool complain(const struct tar_file *tar, struct error *err)
{
    const char *cause = archive_error_string(tar->archive);
    return error_set(err, ERR_BUILD_FAILED, "it is not a whole tar archive: %s",
                     cause == NULL ? "it is damaged" : cause);
}

bool tar_open(struct tar_file *tar, int file, struct error *err)
{
    if (!open_content(tar, file, err)) {
        return false;
    }
    tar->archive = archive_read_new();
    archive_read_support_format_tar(tar->archive);
    archive_read_support_format_empty(tar->archive);
    return archive_read_open_fd(tar->archive, tar->content, READ_SIZE) == ARCHIVE_OK ||
           complain(tar, err);
}

bool tar_open_path(struct tar_file *tar, const char *path, struct error *err)
{
    struct stat status;
    AUTO_CLOSE int file = disk_open_regular(path, O_RDONLY, &status, err);
    return file >= 0 && tar_open(tar, file, err);
}

bool tar_next(struct tar_file *tar, struct archive_entry **header, struct error *err)
{
    int result = archive_read_next_header(tar->archive, header);
    if (result == ARCHIVE_EOF) {
        *header = NULL;
    }
    /* In the C locale a name that is not ASCII draws a warning, and keeps its bytes. */
    return result == ARCHIVE_EOF || result == ARCHIVE_OK || result == ARCHIVE_WARN ||
           complain(tar, err);
}

bool tar_write_content(struct tar_file *tar, int fd, struct error *err)
{
    return archive_read_data_into_fd(tar->archive, fd) == ARCHIVE_OK ||
           (archive_errno(tar->archive) == ENOSPC
                ? error_system(err, ENOSPC, "cannot unpack the archive")
                : complain(tar, err));
}

/* A decompressor that is not read to its end dies of SIGPIPE. */
static int abandon(struct tar_file *tar)
{
    archive_read_free(tar->archive);
    descriptor_release(&tar->content);
    return tar->decompressor > 0 ? jail_await(tar->decompressor) : 0;
}

bool tar_close(struct tar_file *tar, struct error *err)
{
    AUTO_BUFFER padding = {0};
    while (tar->decompressor > 0 && disk_read(tar->content, READ_SIZE, &padding) > 0) {
        padding.size = 0;
    }
    return abandon(tar) == 0 || error_set(err, ERR_BUILD_FAILED, "it cannot be decompressed");
}

bool tar_recognise(int file)
{
    struct tar_file tar;
    struct error ignored;
    AUTO_BUFFER start = {0};
    size_t wanted = TAR_MAGIC_OFFSET + strlen("ustar");
    bool is_tar = open_content(&tar, file, &ignored) &&
                  disk_read(tar.content, wanted, &start) == (ssize_t)wanted &&
                  text_equal(buffer_text(&start) + TAR_MAGIC_OFFSET, "ustar");
    abandon(&tar);
    return is_tar;
}

bool tar_check_digest(const char *path, const char *expected, struct error *err)
{
    if (text_is_empty(expected)) {
        return true;
    }
    struct stat status;
    struct tar_file tar;
    AUTO_CLOSE int file = disk_open_regular(path, O_RDONLY, &status, err);
    if (file < 0 || !open_content(&tar, file, err)) {
        return false;
    }
    pid_t child = 0;
    AUTO_CLOSE int sum = filter((const char *[]){"sha256sum", NULL}, tar.content, &child, err);
    if (sum < 0) {
        return false;
    }
    AUTO_BUFFER found = {0};
    disk_read(sum, DIGEST_DIGITS, &found);
    jail_await(child);
    abandon(&tar);
    return text_equal(buffer_text(&found), expected) ||
           error_set(err, ERR_BUILD_FAILED, "it does not match its digest, sha256:%s", expected);
}
