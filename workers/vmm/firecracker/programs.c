#include "programs.h"

#include <string.h>
#include <sys/utsname.h>

struct firecracker_programs firecracker_programs;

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
