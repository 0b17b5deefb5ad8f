#include "vmm_programs.h"

#include <errno.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"

/* Earlier releases can lose or stall a vsock connection that follows a restore. */
#define OLDEST_VERSION "1.16.1"
#define FIRST_UNKNOWN_VERSION "2"

const char *qemu_find(struct version *version, struct error *err)
{
    /* Not from PATH: a confined VMM sees no libraries or firmware outside /usr. */
    static const char *const places[] = {"/usr/local/bin/qemu-system-x86_64",
                                         "/usr/bin/qemu-system-x86_64"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (access(places[i], F_OK) == 0) {
            return program_version(places[i], version, err) ? places[i] : NULL;
        }
    }
    error_set(err, ERR_NO_PROGRAM,
              "qemu-system-x86_64 is missing: install the package qemu-system-x86");
    return NULL;
}

static char *find_program(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    char *real = access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
    if (real == NULL) {
        error_system(err, errno, "cannot run %s", path);
    }
    return real;
}

/* NULL if there is no Firecracker in the usual places. */
static const char *choose_folder(const char *named)
{
    if (!text_is_empty(named)) {
        return named;
    }
    if (access("/usr/local/bin/firecracker", F_OK) == 0) {
        return "/usr/local/bin";
    }
    return access("/usr/bin/firecracker", F_OK) == 0 ? "/usr/bin" : NULL;
}

static bool check_versions(struct firecracker_programs *found, struct error *err)
{
    struct version jailer;
    if (!program_version(found->firecracker, &found->version, err) ||
        !program_version(found->jailer, &jailer, err)) {
        return false;
    }
    const char *version = found->version.text;
    if (version_is_before(version, OLDEST_VERSION) ||
        !version_is_before(version, FIRST_UNKNOWN_VERSION)) {
        return error_set(err, ERR_UNSUPPORTED,
                         "%s is version %s; install " OLDEST_VERSION " or a later 1.x",
                         found->firecracker, version);
    }
    return text_equal(version, jailer.text) ||
           error_set(err, ERR_UNSUPPORTED, "%s and %s are of different releases",
                     found->firecracker, found->jailer);
}

bool firecracker_find(const char *folder, struct firecracker_programs *found, struct error *err)
{
    folder = choose_folder(folder);
    if (folder == NULL) {
        return error_set(err, ERR_NO_PROGRAM,
                         "there is no `firecracker` in /usr/local/bin or /usr/bin");
    }
    found->firecracker = find_program(folder, "firecracker", err);
    found->jailer = found->firecracker == NULL ? NULL : find_program(folder, "jailer", err);
    return found->jailer != NULL && check_versions(found, err);
}
