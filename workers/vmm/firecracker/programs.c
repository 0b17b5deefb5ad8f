#include "programs.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

/* Earlier releases can lose or stall a vsock connection that follows a restore. */
#define OLDEST_VERSION "1.16.1"
#define FIRST_UNKNOWN_VERSION "2"

struct firecracker_programs firecracker_programs;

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
static const char *choose_folder(void)
{
    if (!text_is_empty(settings.firecracker)) {
        return settings.firecracker;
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

bool programs_find(struct error *err)
{
    struct firecracker_programs *found = &firecracker_programs;
    const char *folder = choose_folder();
    if (folder == NULL) {
        return error_set(err, ERR_NO_PROGRAM,
                         "there is no `firecracker` in /usr/local/bin or /usr/bin");
    }
    found->firecracker = find_program(folder, "firecracker", err);
    found->jailer = found->firecracker == NULL ? NULL : find_program(folder, "jailer", err);
    return found->jailer != NULL && check_versions(found, err);
}

/* The first line of `version`, up to its second dot. */
static void append_series(struct buffer *out, const char *name, const char *version)
{
    size_t size = strcspn(version, ".\n");
    if (version[size] == '.') {
        size += 1 + strcspn(version + size + 1, ".\n");
    }
    buffer_printf(out, "%s %.*s\n", name, (int)size, version);
}

/* A patch release, of either Firecracker or the host's kernel, keeps its snapshots. */
bool programs_describe(struct buffer *fingerprint, struct error *err)
{
    AUTO_BUFFER format = {0};
    char *question[] = {firecracker_programs.firecracker, "--snapshot-version", NULL};
    if (!program_run(question, &format, err)) {
        return false;
    }
    struct utsname host;
    uname(&host);
    append_series(fingerprint, "firecracker", firecracker_programs.version.text);
    append_series(fingerprint, "snapshots", buffer_text(&format));
    append_series(fingerprint, "linux", host.release);
    return true;
}
