#include "kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"

bool kernel_file_write(int folder, const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0) {
        return error_system(err, errno, "cannot write `%s` to %s", text, path);
    }
    return true;
}

bool kernel_file_write_number(int folder, const char *path, uint64_t number, struct error *err)
{
    AUTO_FREE char *text = text_format("%" PRIu64, number);
    return kernel_file_write(folder, path, text, err);
}

bool kernel_file_load(const char *path, struct buffer *out, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : 1;
    while (size > 0) {
        size = read(fd, buffer_reserve(out, 64 * KIB), 64 * KIB);
        out->size += size > 0 ? (size_t)size : 0;
    }
    return size == 0 || error_system(err, errno, "cannot read %s", path);
}

const char *kernel_file_reread(int fd, struct kernel_text *storage)
{
    ssize_t size = fd < 0 ? 0 : pread(fd, storage->text, sizeof(storage->text) - 1, 0);
    storage->text[size < 0 ? 0 : size] = '\0';
    return storage->text;
}

const char *kernel_file_read(int folder, const char *path, struct kernel_text *storage)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    return kernel_file_reread(fd, storage);
}

uint64_t kernel_text_number(const char *text, const char *label)
{
    const char *line = text;
    while (*line != '\0') {
        const char *value = text_after(line, label);
        if (value != NULL) {
            return strtoull(value, NULL, 10);
        }
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return 0;
}
