/* How much a host has, and how much it has promised. No I/O. */
#pragma once

#include "schemas/messages.h"

struct load {
    uint64_t memory_mib;
    uint64_t vcpus;
    uint64_t vms;
};

struct capacity {
    struct load real; /* the most that one sandbox may have */
    struct load limit;
    struct load promised; /* to sandboxes; warm VMs only borrow what is left */
    uint64_t free_disk_mib;
    uint64_t min_free_disk_mib;
};

/* This worker's. */
extern struct capacity capacity;

void load_add(struct load *load, const struct shape *shape, uint64_t count);
void load_remove(struct load *load, const struct shape *shape);

/* Whether there is room for `extra`, beside what is promised. */
bool capacity_holds(const struct capacity *host, struct load extra);

bool capacity_check_disk(const struct capacity *host, struct error *err);

/* Whether the disk can still take what running sandboxes write. Fails with ERR_DISK_FULL. */
bool capacity_check_writes(const struct capacity *host, struct error *err);

/* Whether one more VM of this shape may start. ERR_NO_CAPACITY says what is short. */
bool capacity_check(const struct capacity *host, const struct shape *shape, struct error *err);
