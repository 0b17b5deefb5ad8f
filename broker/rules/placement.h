/* Which host gets a sandbox, and the count of what each host has been given. Pure. */
#pragma once

#include "pools.h"
#include "template.h"

enum {
    HOST_RECENT_MAX = 32,
};

struct host {
    const struct node_info *info;
    bool takes_work;
    uint64_t free_disk_mib;
    uint64_t sandboxes;
    uint64_t used_memory_mib;
    uint64_t used_vcpus;
    struct {
        uint64_t sandboxes;
        uint64_t memory_mib;
        uint64_t vcpus;
    } of_jobs; /* their part of those three */
    struct pools pools;
    /* Hashes of the built templates that it was last given, and so probably has. */
    uint32_t recent[HOST_RECENT_MAX];
    size_t recent_count;
};

struct placement {
    struct host *host;
    const char *template_name; /* a stock one's, borrowed from the host; else NULL */
    struct shape shape;
};

/* Among hosts that have the template, the labels and the room, it prefers one with the VMM that was
 * asked for, then one with a warm sandbox, and then the one with the most room. In a large fleet it
 * compares only a sample, which begins at `turn`, so that its cost does not grow. A full fleet
 * gives ERR_NO_CAPACITY. */
bool placement_choose(struct host *const *hosts, size_t count, size_t turn,
                      const struct sandbox_spec *spec, struct placement *placement,
                      struct error *err);

/* The shape that the spec has on that host, borrowed from either. False if it cannot run there. */
bool placement_shape_on(const struct host *host, const struct sandbox_spec *spec,
                        struct shape *shape);

/* Reserves `size` warm sandboxes in all, evenly among the hosts that take such work. */
void placement_spread(struct host *const *hosts, size_t count, const struct sandbox_spec *spec,
                      uint64_t size);

/* Whether one of the hosts could run it, were that idle and open. */
bool placement_check_possible(struct host *const *hosts, size_t count,
                              const struct sandbox_spec *spec, struct error *err);

/* Of the hosts that will have room once their jobs have ended, the one with the fewest. NULL if
 * there is none. */
struct host *placement_await(struct host *const *hosts, size_t count,
                             const struct sandbox_spec *spec);

/* Whether the host has a copy of the snapshot, or can fetch one. */
bool placement_reaches(const struct host *host, const struct snapshot_record *snapshot);

/* A host with room that can restore the snapshot, and by preference one that has a copy. */
struct host *placement_choose_for(struct host *const *hosts, size_t count,
                                  const struct sandbox_spec *spec,
                                  const struct snapshot_record *snapshot, struct error *err);

/* Any host can fetch a built template, but one that has it is preferred. */
void host_remember(struct host *host, const char *built_digest);

void host_reserve(struct host *host, const struct sandbox_spec *spec);
void host_release(struct host *host, const struct sandbox_spec *spec);
