/* What keeps one VMM from the host and from its neighbours, whatever its driver: a user of its own,
 * and a cgroup that limits its memory, CPU, threads and disk.
 *
 * Both are named in a record in the VMM's folder, so a later worker can find and release them.
 * Everything here blocks. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

/* What this host does for each VMM. Filled once, at the start. */
extern struct confine_host {
    bool own_user;
    bool jail; /* set by the driver, which makes it */
    bool cgroup;
    bool disk_limits;
    /* These two are set even where no cgroup enforces them. */
    uint64_t disk_bytes_per_second;
    uint64_t disk_operations_per_second;
} confine_host;

/* Logs what the host cannot give, and fails if a setting asks for it. */
bool confine_setup(bool is_emulated, struct error *err);

/* A warning, unless guests are emulated: that has had a graver one. */
void confine_log_lack(const char *lack, const char *cause);

struct confinement {
    uid_t uid;
    gid_t gid;
    char *cgroup; /* its folder, or NULL */
};

/* For a VMM that is about to start in `folder`. Even after a failure, confine_release must follow.
 */
bool confine_prepare(const char *folder, uint64_t vcpus, uint64_t memory_mib,
                     struct confinement *confinement, struct error *err);

/* For the VMM of an earlier worker, which may have given it no user or cgroup of its own. */
bool confine_adopt(const char *folder, struct confinement *confinement, struct error *err);

/* Moves a process into the cgroup, if there is one. */
bool confine_enter(const struct confinement *confinement, pid_t pid, struct error *err);

/* Whether the kernel has killed the VMM for its memory. If so, `why` says at whose limit. */
bool confine_explains_death(const struct confinement *confinement, struct error *why);

/* Frees only our memory. */
void confine_forget(struct confinement *confinement);

/* Once the process has gone, and before its folder does: gives back its user and its cgroup. */
bool confine_release(const char *folder, struct error *err);
