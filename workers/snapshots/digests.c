#include "digests.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/sparse.h"

enum {
    REMEMBERED_MAX = 16384,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map remembered;

/* The time of birth tells a file from an earlier one with the same inode. */
static char *identify(const char *path, struct error *err)
{
    struct statx file = {0};
    if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS | STATX_BTIME, &file) != 0) {
        error_system(err, errno, "cannot find %s", path);
        return NULL;
    }
    return text_format("%u:%u %llu %llu %lld.%u %lld.%u", file.stx_dev_major, file.stx_dev_minor,
                       file.stx_ino, file.stx_size, file.stx_btime.tv_sec, file.stx_btime.tv_nsec,
                       file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec);
}

static bool recall(const char *identity, struct digest *digest)
{
    pthread_mutex_lock(&lock);
    const struct digest *known = map_get(&remembered, identity);
    if (known != NULL) {
        *digest = *known;
    }
    pthread_mutex_unlock(&lock);
    return known != NULL;
}

static void remember(const char *identity, const struct digest *digest)
{
    struct digest *copy = NEW(struct digest);
    *copy = *digest;
    pthread_mutex_lock(&lock);
    if (map_count(&remembered) >= REMEMBERED_MAX) {
        MAP_FOREACH(struct digest, old, &remembered) {
            free(old);
        }
        map_clear(&remembered);
    }
    free(map_remove(&remembered, identity));
    map_put(&remembered, identity, copy);
    pthread_mutex_unlock(&lock);
}

bool digests_renew(const char *path, struct digest *digest, struct error *err)
{
    AUTO_FREE char *identity = identify(path, err);
    if (identity == NULL || !sparse_digest(path, digest, err)) {
        return false;
    }
    remember(identity, digest);
    return true;
}

bool digests_get(const char *path, struct digest *digest, struct error *err)
{
    AUTO_FREE char *identity = identify(path, err);
    return identity != NULL && (recall(identity, digest) || digests_renew(path, digest, err));
}

bool digests_check(const char *path, const char *expected, struct error *err)
{
    struct digest digest;
    if (!digests_get(path, &digest, err)) {
        if (err->code == ERR_NO_PATH) {
            err->code = ERR_SNAPSHOT_DAMAGED;
        }
        return false;
    }
    return text_equal(digest.hex, expected) ||
           error_set(err, ERR_SNAPSHOT_DAMAGED, "%s does not match its digest", path);
}
