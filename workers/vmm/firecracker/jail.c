#include "jail.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/if_tun.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "api.h"
#include "boots/initramfs.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "launcher/jailer.h"
#include "merged.h"
#include "programs.h"
#include "snapshots/page_file.h"
#include "store/folders.h"
#include "store/sparse.h"
#include "vmm/launch.h"

enum {
    SHARED_MODE = 0444,
    OPEN_FILES_MAX = 512,
    AGENT_SIZE_MAX = 64 * MIB,
};

struct jail {
    const struct vmm *vmm;
    char *root;
    struct buffer arguments; /* the launcher's, with a NUL after each */
};

bool jail_check_host(struct error *err)
{
    if (geteuid() != 0) {
        return error_set(err, ERR_UNSUPPORTED, "its jailer needs the worker to be root");
    }
    struct statvfs status;
    if (statvfs(folders.state, &status) != 0) {
        return error_system(err, errno, "cannot examine %s", folders.state);
    }
    if ((status.f_flag & (ST_NODEV | ST_NOEXEC)) != 0) {
        return error_set(err, ERR_UNSUPPORTED,
                         "its jails would be in %s, which is mounted with nodev or noexec",
                         folders.state);
    }
    return page_file_check_folder(folders.state, err);
}

/* The folder's name, in the characters that the jailer allows. */
static char *jail_id(const struct vmm *vmm)
{
    char *id = text_copy(strrchr(vmm->folder, '/') + 1);
    for (char *letter = id; *letter != '\0'; letter++) {
        *letter = isalnum((unsigned char)*letter) ? *letter : '-';
    }
    return id;
}

/* The jailer decides this layout. */
static char *jail_root(const struct vmm *vmm)
{
    AUTO_FREE char *id = jail_id(vmm);
    const char *program = strrchr(firecracker_programs.firecracker, '/') + 1;
    return text_format("%s/jail/%s/%s/root", vmm->folder, program, id);
}

PRINTF_LIKE(2) static void add_argument(struct jail *jail, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *argument = text_vformat(format, arguments);
    va_end(arguments);
    buffer_append(&jail->arguments, BYTES_OF(argument, strlen(argument) + 1));
}

/* ---- Its files ---- */

/* A file on another mount cannot be linked, so the launcher mounts it over an empty one. */
static bool place(struct jail *jail, const char *source, const char *name, struct error *err)
{
    AUTO_FREE char *target = text_format("%s/%s", jail->root, name);
    if (linkat(AT_FDCWD, source, AT_FDCWD, target, AT_SYMLINK_FOLLOW) == 0) {
        return true;
    }
    add_argument(jail, "%s", source);
    add_argument(jail, "%s", target);
    AUTO_CLOSE int empty = sparse_create(target, 0, err);
    return empty >= 0;
}

/* Only the folders around it keep other users from such a file. */
static bool make_readable(const char *path, struct error *err)
{
    struct stat status;
    return (stat(path, &status) == 0 &&
            ((status.st_mode & S_IROTH) != 0 || chmod(path, SHARED_MODE) == 0)) ||
           error_system(err, errno, "cannot let the VMM read %s", path);
}

static bool share(struct jail *jail, enum vmm_file file, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", jail->vmm->folder, vmm_file_name(file));
    return make_readable(path, err) && place(jail, path, vmm_file_name(file), err);
}

static bool give(struct jail *jail, const char *name, struct error *err)
{
    const struct confinement *owner = &jail->vmm->confinement;
    AUTO_FREE char *path = text_format("%s/%s", jail->vmm->folder, name);
    if (chown(path, owner->uid, owner->gid) != 0) {
        return error_system(err, errno, "cannot give %s to the VMM", path);
    }
    return place(jail, path, name, err);
}

static bool give_new(struct jail *jail, const char *name, uint64_t size, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", jail->vmm->folder, name);
    AUTO_CLOSE int file = sparse_create(path, (off_t)size, err);
    return file >= 0 && give(jail, name, err);
}

static bool share_memory(struct jail *jail, struct error *err)
{
    if (jail->vmm->spec.overlay == NULL) {
        return share(jail, VMM_MEMORY, err);
    }
    AUTO_FREE char *merged = merged_memory(&jail->vmm->spec, err);
    return merged != NULL && make_readable(merged, err) &&
           place(jail, merged, vmm_file_name(VMM_MEMORY), err);
}

/* A stopped sandbox names the agent that it began with, which may be older than vsock. */
static bool share_initramfs_with_our_agent(struct jail *jail, struct error *err)
{
    AUTO_FREE char *source = text_format("%s/bin/warren-guest", folders.installation);
    AUTO_FREE char *path = text_format("%s/%s", jail->root, vmm_file_name(VMM_INITRAMFS));
    AUTO_BUFFER agent = {0};
    return file_read(source, AGENT_SIZE_MAX, &agent, err) &&
           initramfs_write(path, jail->vmm->spec.files[VMM_INITRAMFS], buffer_bytes(&agent),
                           NO_BYTES, err) &&
           make_readable(path, err);
}

static bool furnish(struct jail *jail, struct error *err)
{
    const struct vmm_spec *spec = &jail->vmm->spec;
    if (!folder_make(jail->root, 0700, err) || !share(jail, VMM_ROOT, err) ||
        !share(jail, VMM_SYSTEM, err) || !give(jail, vmm_file_name(VMM_DISK), err) ||
        !give_new(jail, VMM_CAPTURE_FILE, 0, err) ||
        !give_new(jail, VMM_CHANGES_FILE, spec->memory_mib * MIB, err)) {
        return false;
    }
    if (spec->cold) {
        return share(jail, VMM_KERNEL, err) && share_initramfs_with_our_agent(jail, err);
    }
    if (spec->restore) {
        return share(jail, VMM_STATE, err) && share_memory(jail, err);
    }
    return share(jail, VMM_KERNEL, err) && share(jail, VMM_INITRAMFS, err) &&
           give(jail, vmm_file_name(VMM_STATE), err) && give(jail, vmm_file_name(VMM_MEMORY), err);
}

bool jail_take_saved_files(const struct vmm *vmm, struct error *err)
{
    static const enum vmm_file saved[] = {VMM_DISK, VMM_MEMORY, VMM_STATE};
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        const char *path = vmm->spec.files[saved[i]];
        if (chown(path, geteuid(), getegid()) != 0 || chmod(path, S_IRUSR | S_IWUSR) != 0) {
            return error_system(err, errno, "cannot take %s back from the VMM", path);
        }
    }
    return true;
}

/* Linking follows no symbolic link, so this cannot be led to another's socket. */
bool jail_take_socket(const struct vmm *vmm, const char *name, struct error *err)
{
    AUTO_FREE char *root = jail_root(vmm);
    AUTO_FREE char *inside = text_format("%s/%s", root, name);
    AUTO_FREE char *outside = text_format("%s/%s", vmm->folder, name);
    struct stat status;
    if (linkat(AT_FDCWD, inside, AT_FDCWD, outside, 0) != 0 || lstat(outside, &status) != 0) {
        return error_system(err, errno, "cannot find Firecracker's %s", name);
    }
    return S_ISSOCK(status.st_mode) ||
           error_set(err, ERR_INTERNAL, "Firecracker's %s is not a socket", name);
}

/* ---- Its process ---- */

PRINTF_LIKE(3) static void add_option(struct jail *jail, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = text_vformat(format, arguments);
    va_end(arguments);
    add_argument(jail, "%s", name);
    add_argument(jail, "%s", value);
}

/* The process is in its cgroup and its network namespace already, so the jailer is told of neither.
 * It becomes Firecracker without forking, which keeps the pid that was recorded. */
static void add_jailer(struct jail *jail)
{
    const struct vmm *vmm = jail->vmm;
    AUTO_FREE char *id = jail_id(vmm);
    add_option(jail, JAILER_END_OF_MOUNTS, "%s", firecracker_programs.jailer);
    add_option(jail, "--id", "%s", id);
    add_option(jail, "--exec-file", "%s", firecracker_programs.firecracker);
    add_option(jail, "--uid", "%u", vmm->confinement.uid);
    add_option(jail, "--gid", "%u", vmm->confinement.gid);
    add_option(jail, "--chroot-base-dir", "%s/jail", vmm->folder);
    add_option(jail, "--resource-limit", "no-file=%d", OPEN_FILES_MAX);
    add_argument(jail, "--");
    add_option(jail, "--api-sock", "/" API_SOCKET_FILE);
    add_option(jail, "--level", "Warn");
}

/* Firecracker opens it by its name, which it can only while nobody else has it open. */
static bool give_tap(struct vmm *vmm, struct error *err)
{
    AUTO_CLOSE int tap = descriptor_take(&vmm->network.tap);
    return tap < 0 || ioctl(tap, TUNSETOWNER, (unsigned long)vmm->confinement.uid) == 0 ||
           error_system(err, errno, "cannot give the tap to the VMM");
}

static int start_jailer(struct vmm *vmm, struct bytes arguments, int output, struct error *err)
{
    struct launch process = {
        .folder = vmm->folder,
        .driver = vmm->driver->name,
        .confinement = &vmm->confinement,
        .arguments = arguments,
    };
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        process.slots[slot] = slot == SLOT_STDOUT || slot == SLOT_STDERR ? output : -1;
    }
    process.slots[SLOT_NETWORK] = vmm->network.handle;
    return launch_process(&process, err);
}

int jail_launch(struct vmm *vmm, int output, struct error *err)
{
    struct jail jail = {.vmm = vmm, .root = jail_root(vmm)};
    add_argument(&jail, JAILER_MODE);
    int pidfd = -1;
    if (furnish(&jail, err) && give_tap(vmm, err)) {
        add_jailer(&jail);
        pidfd = start_jailer(vmm, buffer_bytes(&jail.arguments), output, err);
    }
    free(jail.root);
    buffer_free(&jail.arguments);
    return pidfd;
}
