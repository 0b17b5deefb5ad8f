/* What each built digest stands for. Tenants that build the same digest each have their own. */
#pragma once

#include "common/core/loop.h"
#include "common/core/map.h"
#include "schemas/messages.h"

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

/* The descriptor is a worker's, and is checked. */
bool image_add(const char *tenant, const struct template_descriptor *descriptor, struct error *err);

/* Forgets and frees it. */
void image_erase(struct image *image);
