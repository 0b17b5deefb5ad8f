#pragma once

#include "common/core/buffer.h"

/* Appends up to `length` bytes of the file, from `offset`. It blocks. */
bool file_read_range(const char *path, uint64_t offset, size_t length, struct buffer *out,
                     struct error *err);
