/* Which host gets a sandbox, and the count of what each host has been given. Pure. */
#pragma once

#include "pools.h"
#include "template.h"

struct host {
    const struct node_info *info;
    bool takes_work;
    uint64_t free_disk_mib;
    uint64_t sandboxes;
    uint64_t used_memory_mib;
    uint64_t used_vcpus;
    struct pools pools;
};

struct placement {
    struct host *host;
    const char *template_name; /* borrowed from the host, like the shape's digest */
    struct shape shape;
};

/* Among hosts that have the template, the labels and the room, it prefers one with a warm sandbox,
 * and then the one with the most room. In a large fleet it compares only a sample, which begins at
 * `turn`, so that its cost does not grow. A full fleet gives ERR_NO_CAPACITY. */
bool placement_choose(struct host *const *hosts, size_t count, size_t turn,
                      const struct sandbox_spec *spec, struct placement *placement,
                      struct error *err);

/* Whether the host has a copy of the snapshot, or can fetch one. */
bool placement_reaches(const struct host *host, const struct snapshot_record *snapshot);

/* A host with room that can restore the snapshot, and by preference one that has a copy. */
struct host *placement_choose_for(struct host *const *hosts, size_t count,
                                  const struct sandbox_spec *spec,
                                  const struct snapshot_record *snapshot, struct error *err);

void host_reserve(struct host *host, const struct sandbox_spec *spec);
void host_release(struct host *host, const struct sandbox_spec *spec);
