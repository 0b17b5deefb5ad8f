#include "confine.h"

#include <inttypes.h>
#include <string.h>

#include "cgroup.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/record.h"
#include "users.h"

static const char record_name[] = "confinement";

struct confine_host confine_host;

static enum log_level lack_level;

void confine_log_lack(const char *lack, const char *cause)
{
    log_write(lack_level, "%s: %s", lack, cause);
}

bool confine_setup(bool is_emulated, struct error *err)
{
    lack_level = is_emulated ? LOG_LEVEL_INFO : LOG_LEVEL_WARN;
    return users_setup(err) && cgroup_setup(err);
}

bool confine_prepare(const char *folder, uint64_t vcpus, uint64_t memory_mib,
                     struct confinement *confinement, struct error *err)
{
    users_get_shared(&confinement->uid, &confinement->gid);
    if (confine_host.own_user) {
        if (!users_lease(folder, &confinement->uid, err)) {
            return false;
        }
        confinement->gid = confinement->uid;
    }
    if (confine_host.cgroup) {
        confinement->cgroup = cgroup_path(strrchr(folder, '/') + 1);
    }
    struct confinement_record record = {
        .uid = confinement->uid,
        .gid = confinement->gid,
        .leased = confine_host.own_user,
        .cgroup = confinement->cgroup,
    };
    /* The record comes first, so that no cgroup exists that none names. */
    if (!record_write(folder, record_name, confinement_record_type(), &record, err)) {
        if (record.leased) {
            users_give_back(folder, confinement->uid);
        }
        return false;
    }
    return confinement->cgroup == NULL || cgroup_make(confinement->cgroup, vcpus, memory_mib, err);
}

bool confine_adopt(const char *folder, struct confinement *confinement, struct error *err)
{
    AUTO_FREE struct confinement_record *record =
        record_read(folder, record_name, confinement_record_type(), err);
    if (record == NULL) {
        users_get_shared(&confinement->uid, &confinement->gid);
        return record_is_absent(err);
    }
    confinement->uid = (uid_t)record->uid;
    confinement->gid = (gid_t)record->gid;
    confinement->cgroup = text_is_empty(record->cgroup) ? NULL : text_copy(record->cgroup);
    if (record->leased) {
        users_renew(folder, confinement->uid);
    }
    return true;
}

bool confine_enter(const struct confinement *confinement, pid_t pid, struct error *err)
{
    return confinement->cgroup == NULL || cgroup_add(confinement->cgroup, pid, err);
}

bool confine_explains_death(const struct confinement *confinement, struct error *why)
{
    const char *cgroup = confinement->cgroup;
    if (cgroup == NULL || cgroup_number(cgroup, "memory.events", "oom_kill ") == 0) {
        return false;
    }
    if (cgroup_number(cgroup, "memory.events", "oom ") == 0) {
        error_set(why, ERR_INTERNAL, "the host's kernel killed the VMM for lack of memory");
    } else {
        error_set(why, ERR_INTERNAL,
                  "the VMM was killed for lack of memory, at its limit of %" PRIu64 " MiB",
                  cgroup_number(cgroup, "memory.max", "") / MIB);
    }
    return true;
}

void confine_forget(struct confinement *confinement)
{
    free(TAKE(confinement->cgroup));
}

bool confine_release(const char *folder, struct error *err)
{
    AUTO_FREE struct confinement_record *record =
        record_read(folder, record_name, confinement_record_type(), err);
    if (record == NULL) {
        return record_is_absent(err);
    }
    if (record->leased) {
        users_give_back(folder, (uid_t)record->uid);
    }
    return text_is_empty(record->cgroup) || cgroup_remove(record->cgroup, err);
}
