/* The digests of files that do not change, as sparse_digest computes them. Each is remembered for
 * as long as the file keeps its size and times, so that a process reads it once. These block, and
 * may run on any thread. */
#pragma once

#include "common/host/digest.h"

bool digests_get(const char *path, struct digest *digest, struct error *err);

/* For a file that has just been written: reads it whatever is remembered. */
bool digests_renew(const char *path, struct digest *digest, struct error *err);

/* Fails with ERR_SNAPSHOT_DAMAGED if the file is absent or has another digest. */
bool digests_check(const char *path, const char *expected, struct error *err);
