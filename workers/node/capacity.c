#include "capacity.h"

#include <inttypes.h>

enum {
    WRITES_FREE_MIB_MIN = 16,
};

struct capacity capacity;

void load_add(struct load *load, const struct shape *shape, uint64_t count)
{
    load->memory_mib += shape->memory_mib * count;
    load->vcpus += shape->vcpus * count;
    load->vms += count;
}

void load_remove(struct load *load, const struct shape *shape)
{
    load->memory_mib -= shape->memory_mib;
    load->vcpus -= shape->vcpus;
    load->vms--;
}

bool capacity_holds(const struct capacity *host, struct load extra)
{
    return host->promised.memory_mib + extra.memory_mib <= host->limit.memory_mib &&
           host->promised.vcpus + extra.vcpus <= host->limit.vcpus &&
           host->promised.vms + extra.vms <= host->limit.vms;
}

bool capacity_check_disk(const struct capacity *host, struct error *err)
{
    return host->free_disk_mib >= host->min_free_disk_mib ||
           error_set(err, ERR_NO_CAPACITY,
                     "the host has %" PRIu64 " MiB of free disk, and needs %" PRIu64,
                     host->free_disk_mib, host->min_free_disk_mib);
}

bool capacity_check_writes(const struct capacity *host, struct error *err)
{
    return host->free_disk_mib >= WRITES_FREE_MIB_MIN ||
           error_set(err, ERR_DISK_FULL, "the host's disk is full: %" PRIu64 " MiB are free",
                     host->free_disk_mib);
}

static bool check_size(uint64_t wanted, uint64_t real, const char *unit, struct error *err)
{
    return wanted <= real ||
           error_set(err, ERR_NO_CAPACITY,
                     "a sandbox cannot have %" PRIu64 " %s on a host with %" PRIu64, wanted, unit,
                     real);
}

static bool check_room(uint64_t wanted, uint64_t promised, uint64_t limit, const char *unit,
                       struct error *err)
{
    return promised + wanted <= limit ||
           error_set(err, ERR_NO_CAPACITY,
                     "the host is full: %" PRIu64 " of its %" PRIu64 " %s are taken", promised,
                     limit, unit);
}

bool capacity_check(const struct capacity *host, const struct shape *shape, struct error *err)
{
    static const char memory[] = "MiB of memory";
    const struct load *promised = &host->promised;
    const struct load *limit = &host->limit;
    return check_size(shape->memory_mib, host->real.memory_mib, memory, err) &&
           check_size(shape->vcpus, host->real.vcpus, "CPUs", err) &&
           check_room(1, promised->vms, limit->vms, "places for sandboxes", err) &&
           check_room(shape->memory_mib, promised->memory_mib, limit->memory_mib, memory, err) &&
           check_room(shape->vcpus, promised->vcpus, limit->vcpus, "vCPUs", err) &&
           capacity_check_disk(host, err);
}
