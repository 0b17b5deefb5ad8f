/* The S3 driver's calls that take a grant. */
#pragma once

#include "driver.h"

void s3_get(const char *url, uint64_t offset, size_t length, blob_fn done, void *context);
void s3_put(const char *url, struct bytes bytes, done_fn done, void *context);
void s3_upload(const struct blob_grant *grant, const char *path, done_fn done, void *context);
void s3_write(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
              void *context);
void s3_abandon(const struct blob_writer *writer);
