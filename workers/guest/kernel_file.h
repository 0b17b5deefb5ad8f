/* The small text files through which /proc, /sys and cgroups are read and set. */
#pragma once

#include <stdint.h>

#include "common/core/buffer.h"

struct kernel_text {
    char text[4096];
};

/* `folder` is a descriptor, or AT_FDCWD. */
bool kernel_file_write(int folder, const char *path, const char *text, struct error *err);
bool kernel_file_write_number(int folder, const char *path, uint64_t number, struct error *err);

/* The start of the file, or "" if it cannot be read. The result points into `storage`. */
const char *kernel_file_read(int folder, const char *path, struct kernel_text *storage);

/* Appends the whole of a file of the worker's or the agent's own making. */
bool kernel_file_load(const char *path, struct buffer *out, struct error *err);

/* As kernel_file_read, for a file that is kept open. */
const char *kernel_file_reread(int fd, struct kernel_text *storage);

/* The number after `label` on the first line that starts with it, or 0. */
uint64_t kernel_text_number(const char *text, const char *label);
