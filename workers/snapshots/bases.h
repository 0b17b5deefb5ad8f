/* The files that snapshots are based on. These block.
 *
 * Each snapshot pins its bases with hard links in its own folder. The state directory's `bases`
 * has one more link to each, named by its digest. That is only how the next snapshot finds the
 * file, so it may be removed at any time. */
#pragma once

#include "common/core/map.h"
#include "common/host/digest.h"
#include "schemas/messages.h"
#include "vmm/vmm.h"

enum {
    BASE_COUNT = 5,
};

/* In the order of a description's bases. */
extern const enum vmm_file base_files[BASE_COUNT];

struct base_names {
    struct digest digest;
    struct digest object;
    uint64_t data_size;
};

bool base_name(const char *path, struct base_names *names, struct error *err);

/* Makes `pin` a link to the content of `source`, which is copied if it is on another device. */
bool base_pin(const char *source, const char *pin, struct base_names *names, struct error *err);

/* Makes `pin` from a sound file of this host, if there is one: in `bases`, or in that image. */
bool base_pin_known(const struct snapshot_base *base, const char *image_digest, const char *pin);

/* Checks a file that has been fetched, syncs it, and lets later snapshots find it. */
bool base_admit(const char *path, const char *digest, struct error *err);

/* Unlists the bases that have not been used for a while, except the digests in `pinned`. */
bool bases_sweep(const struct map *pinned, struct error *err);
