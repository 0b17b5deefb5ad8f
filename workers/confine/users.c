/* A lease is a link, named after the uid, to the VM's folder. All the workers of a host keep theirs
 * in one place, and only one of them can make a link of a given name. A lease whose folder has gone
 * is void, so a worker that is killed, or a state directory that is deleted, loses no uid. */
#include "users.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "confine.h"
#include "id_range.h"

#define LEASES "/run/warren-uids"
/* Above the ranges that useradd, systemd and container runtimes hand out. */
#define DEFAULT_RANGE "1900000000-1900065535"
#define DEFAULT_SHARED_USER "nobody"

enum {
    ID_MAP_SIZE_MAX = 16 * 1024,
};

static struct {
    uid_t shared_uid;
    gid_t shared_gid;
    struct id_range range;
    /* It goes round the range, so that a uid rests for long before its next use. */
    atomic_uint_fast64_t turn;
} users;

/* Root in a user namespace may be the only user there is. */
static bool is_mapped(const char *map_path, struct id_range range)
{
    AUTO_BUFFER map = {0};
    struct error err;
    return !file_read(map_path, ID_MAP_SIZE_MAX, &map, &err) ||
           id_range_is_mapped(range, buffer_text(&map));
}

static bool choose_shared_user(struct error *err)
{
    bool is_given = !text_is_empty(settings.vmm_user);
    const char *name = is_given ? settings.vmm_user : DEFAULT_SHARED_USER;
    users.shared_uid = geteuid();
    users.shared_gid = getegid();
    if (geteuid() != 0) {
        return true;
    }
    const struct passwd *user = getpwnam(name);
    if (user == NULL || user->pw_uid == 0) {
        return (confine_host.own_user && !is_given) ||
               error_invalid(err, "vmm_user", "--vmm-user: `%s` is not an unprivileged user", name);
    }
    if (is_mapped("/proc/self/uid_map", (struct id_range){user->pw_uid, 1})) {
        users.shared_uid = user->pw_uid;
        users.shared_gid = user->pw_gid;
    } else if (!confine_host.own_user) {
        log_warn("this user namespace lacks `%s`: VMMs keep our user, without capabilities", name);
    }
    return true;
}

static bool has_no_account(struct id_range range, struct error *err)
{
    const struct passwd *user = NULL;
    setpwent();
    do {
        user = getpwent();
    } while (user != NULL && !id_range_holds(range, user->pw_uid));
    if (user != NULL) {
        error_set(err, ERR_UNSUPPORTED, "uid %u belongs to `%s`", user->pw_uid, user->pw_name);
    }
    endpwent();
    return user == NULL;
}

static bool can_lease(struct error *err)
{
    if (geteuid() != 0) {
        return error_set(err, ERR_UNSUPPORTED, "the worker is not root");
    }
    if (!is_mapped("/proc/self/uid_map", users.range) ||
        !is_mapped("/proc/self/gid_map", users.range)) {
        return error_set(err, ERR_UNSUPPORTED, "this user namespace lacks the ids of --vmm-uids");
    }
    return has_no_account(users.range, err) && folder_make(LEASES, 0700, err) &&
           (access(LEASES, W_OK) == 0 || error_system(err, errno, "cannot write to " LEASES));
}

bool users_setup(struct error *err)
{
    bool has_range = !text_is_empty(settings.vmm_uids);
    if (!text_is_empty(settings.vmm_user)) {
        if (has_range) {
            return error_invalid(err, "vmm_uids", "give --vmm-user or --vmm-uids, and not both");
        }
        confine_log_lack("VMMs share one user", "--vmm-user is given");
        return choose_shared_user(err);
    }
    if (!id_range_parse(has_range ? settings.vmm_uids : DEFAULT_RANGE, &users.range)) {
        return error_invalid(err, "vmm_uids",
                             "--vmm-uids is FIRST-LAST, from %d to %d, such as " DEFAULT_RANGE
                             ", not `%s`",
                             ID_RANGE_FIRST_MIN, ID_RANGE_LAST_MAX, settings.vmm_uids);
    }
    struct error why_not;
    confine_host.own_user = can_lease(&why_not);
    if (!confine_host.own_user) {
        if (has_range) {
            return error_invalid(err, "vmm_uids", "--vmm-uids cannot be used: %s", why_not.message);
        }
        confine_log_lack("VMMs share one user", why_not.message);
    }
    users.turn = arc4random();
    return choose_shared_user(err);
}

void users_get_shared(uid_t *uid, gid_t *gid)
{
    *uid = users.shared_uid;
    *gid = users.shared_gid;
}

static char *lease_path(uid_t uid)
{
    return text_format(LEASES "/%u", uid);
}

/* Goes once round the range. Fails with ERR_NO_CAPACITY if every uid is taken. */
static bool take_free(const char *folder, bool clear_void, uid_t *uid, struct error *err)
{
    uint64_t start = atomic_fetch_add(&users.turn, 1);
    for (uint64_t step = 0; step < users.range.count; step++) {
        *uid = (uid_t)(users.range.first + (start + step) % users.range.count);
        AUTO_FREE char *lease = lease_path(*uid);
        char first_byte = 0;
        if (clear_void && readlink(lease, &first_byte, 1) > 0 && access(lease, F_OK) != 0 &&
            errno == ENOENT) {
            unlink(lease);
        }
        if (symlink(folder, lease) == 0) {
            atomic_fetch_add(&users.turn, step);
            return true;
        }
        if (errno != EEXIST) {
            return error_system(err, errno, "cannot make %s", lease);
        }
    }
    return error_set(err, ERR_NO_CAPACITY, "all %u uids of --vmm-uids are in use",
                     users.range.count);
}

bool users_lease(const char *folder, uid_t *uid, struct error *err)
{
    if (take_free(folder, false, uid, err)) {
        return true;
    }
    if (err->code != ERR_NO_CAPACITY) {
        return false;
    }
    /* One at a time, or the second to clear a void lease would clear the first one's new lease. */
    AUTO_CLOSE int lock = open(LEASES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) != 0) {
        return error_system(err, errno, "cannot lock " LEASES);
    }
    return take_free(folder, true, uid, err);
}

static bool is_held_by(const char *lease, const char *folder)
{
    char holder[PATH_MAX] = "";
    return readlink(lease, holder, sizeof(holder) - 1) > 0 && text_equal(holder, folder);
}

void users_renew(const char *folder, uid_t uid)
{
    AUTO_FREE char *lease = lease_path(uid);
    if (confine_host.own_user && symlink(folder, lease) != 0 && !is_held_by(lease, folder)) {
        log_warn("cannot keep uid %u for %s: another VM may have it too", uid, folder);
    }
}

void users_give_back(const char *folder, uid_t uid)
{
    AUTO_FREE char *lease = lease_path(uid);
    if (is_held_by(lease, folder)) {
        unlink(lease);
    }
}
