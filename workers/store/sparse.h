/* Disks and memory images, which are mostly holes. These block, for as long as the data takes. */
#pragma once

#include <sys/types.h>

#include "common/host/digest.h"

/* Makes a new file that is one hole. Returns its descriptor, open for writing, or -1. */
int sparse_create(const char *path, off_t size, struct error *err);

/* Fills such a file from `source`: by a reflink where possible, else by copying only data. */
bool sparse_copy(int source, int destination, struct error *err);

/* SHA-256 of the size and of each page that is not all zeros, with its offset. So it depends on
 * the content alone, and not on where the holes are. */
bool sparse_digest(const char *path, struct digest *digest, struct error *err);

/* Likewise, but also turns zeros into holes, and makes the file durable and read-only. */
bool sparse_seal(const char *path, struct digest *digest, struct error *err);

/* Calls `visit` with the file's data in order, without pages of zeros and 256 KiB at most. */
typedef bool (*data_fn)(void *context, off_t offset, struct bytes data, struct error *err);
bool sparse_visit(int fd, data_fn visit, void *context, struct error *err);

bool sparse_write(int fd, off_t offset, struct bytes data, struct error *err);

/* How many bytes are not in holes. It reads none of them. */
bool sparse_measure(const char *path, uint64_t *size, struct error *err);

/* Makes a file durable, or the names in a folder. */
bool sparse_sync(const char *path, struct error *err);
