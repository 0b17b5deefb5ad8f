#include "bases.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "boots/image.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "digests.h"
#include "store/folders.h"
#include "store/sparse.h"

enum {
    UNUSED_SECONDS_MAX = 600,
};

const enum vmm_file base_files[BASE_COUNT] = {VMM_KERNEL, VMM_INITRAMFS, VMM_ROOT, VMM_SYSTEM,
                                              VMM_MEMORY};

/* So that snapshots which begin together read and copy a new base once. */
static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;

static char *listed_path(const char *digest)
{
    return text_format("%s/bases/%s", folders.state, digest);
}

bool base_name(const char *path, struct base_names *names, struct error *err)
{
    if (!digests_get(path, &names->digest, err)) {
        return false;
    }
    names->object = digest_hmac(bytes_of_text(names->digest.hex), bytes_of_text("object"));
    return sparse_measure(path, &names->data_size, err);
}

static bool pin_listed(const char *digest, const char *pin)
{
    AUTO_FREE char *listed = listed_path(digest);
    struct error err;
    if (!digests_check(listed, digest, &err)) {
        unlink(listed);
        return false;
    }
    return link(listed, pin) == 0;
}

bool base_admit(const char *path, const char *digest, struct error *err)
{
    AUTO_FREE char *folder = listed_path("");
    AUTO_FREE char *listed = listed_path(digest);
    if (!digests_check(path, digest, err) || !sparse_sync(path, err) ||
        !folder_make(folder, 0700, err)) {
        return false;
    }
    return link(path, listed) == 0 || errno == EEXIST ||
           error_system(err, errno, "cannot make %s", listed);
}

static bool link_or_copy(const char *source, const char *pin, struct error *err)
{
    if (linkat(AT_FDCWD, source, AT_FDCWD, pin, AT_SYMLINK_FOLLOW) == 0) {
        return true;
    }
    AUTO_CLOSE int original = open(source, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (original < 0 || fstat(original, &status) != 0) {
        return error_system(err, errno, "cannot open %s", source);
    }
    AUTO_CLOSE int copy = sparse_create(pin, status.st_size, err);
    return copy >= 0 && sparse_copy(original, copy, err);
}

bool base_pin(const char *source, const char *pin, struct base_names *names, struct error *err)
{
    pthread_mutex_lock(&pinning);
    bool pinned = base_name(source, names, err) &&
                  (pin_listed(names->digest.hex, pin) ||
                   (link_or_copy(source, pin, err) && base_admit(pin, names->digest.hex, err)));
    pthread_mutex_unlock(&pinning);
    return pinned;
}

/* A built template has `base`'s kernel, and often its root. */
static bool pin_from_image(const struct snapshot_base *base, const char *image_digest,
                           const char *pin)
{
    static const struct {
        enum vmm_file file;
        const char *name;
    } in_image[] = {
        {VMM_KERNEL, "vmlinux"}, {VMM_ROOT, "root.erofs"}, {VMM_SYSTEM, "system.erofs"}};
    struct image image = {0};
    struct error err;
    bool pinned = false;
    for (size_t i = 0; i < COUNT_OF(in_image); i++) {
        if (text_equal(base->role, vmm_file_name(in_image[i].file)) &&
            (image_open(image_digest, &image, &err) || image_open_named("base", &image, &err))) {
            AUTO_FREE char *path = text_format("%s/%s", image.folder, in_image[i].name);
            struct base_names names;
            pinned = digests_check(path, base->digest, &err) && base_pin(path, pin, &names, &err);
            image_close(&image);
        }
    }
    return pinned;
}

bool base_pin_known(const struct snapshot_base *base, const char *image_digest, const char *pin)
{
    if (pin_listed(base->digest, pin) || pin_from_image(base, image_digest, pin)) {
        return true;
    }
    unlink(pin);
    return false;
}

/* A file's change time is when a link to it was last made or removed. */
static bool sweep_one(void *context, const char *name, struct error *err)
{
    const struct map *pinned = context;
    AUTO_FREE char *path = listed_path(name);
    struct stat status;
    if (map_get(pinned, name) == NULL && stat(path, &status) == 0 &&
        time(NULL) - status.st_ctime > UNUSED_SECONDS_MAX) {
        unlink(path);
    }
    return true;
}

bool bases_sweep(const struct map *pinned, struct error *err)
{
    AUTO_FREE char *folder = listed_path("");
    return folder_visit(folder, sweep_one, (void *)pinned, err);
}
