/* What each built digest stands for. Tenants that build the same digest each have their own. */
#pragma once

#include "common/core/loop.h"
#include "common/core/map.h"
#include "schemas/messages.h"

enum {
    /* Descriptors stay in the broker's memory. A usual one takes 2 KiB. */
    IMAGES_MIB_PER_TENANT_MAX = 64,
};

struct image {
    struct image_record *record;

    /* For collector.c. */
    bool is_needed;
    uint64_t needed_at;
};

void images_load(task_fn done);

const struct map *images_all(void);

/* With a NULL tenant, anyone's. Fails with ERR_NO_TEMPLATE. */
struct image *image_find(const char *tenant, const char *digest, struct error *err);

/* The descriptor is a worker's, and is checked. Fails with ERR_QUOTA if the tenant has no room. */
bool image_add(const char *tenant, const struct template_descriptor *descriptor, struct error *err);

/* Whether the tenant's descriptors have filled most of their room. */
bool images_are_crowded(const char *tenant);

/* Forgets and frees it. */
void image_erase(struct image *image);
