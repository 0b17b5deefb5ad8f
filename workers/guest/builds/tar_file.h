/* A tar, plain or compressed with gzip, zstd, xz or bzip2. */
#pragma once

#include <archive_entry.h>
#include <sys/types.h>

#include "common/core/error.h"

struct tar_file {
    struct archive *archive;
    int content;
    pid_t decompressor; /* or 0 */
};

/* `file` is borrowed, and read from its start. */
bool tar_open(struct tar_file *tar, int file, struct error *err);
bool tar_open_path(struct tar_file *tar, const char *path, struct error *err);

/* `header` is NULL at the end, and lasts until the next call. */
bool tar_next(struct tar_file *tar, struct archive_entry **header, struct error *err);

/* Writes the current member's content. */
bool tar_write_content(struct tar_file *tar, int fd, struct error *err);

/* Fails if the rest cannot be decompressed. */
bool tar_close(struct tar_file *tar, struct error *err);

/* Whether it begins as a tar does. */
bool tar_recognise(int file);

/* Compares the SHA-256 of the plain tar with `expected`, unless that is empty. */
bool tar_check_digest(const char *path, const char *expected, struct error *err);
