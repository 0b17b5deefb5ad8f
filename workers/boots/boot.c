/* look_up finds the cache's entry, or prepares an empty one. In that case the guest boots straight
 * into the entry's files, warms up, freezes, is saved and killed, and the entry is sealed. */
#include "boot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cache.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "image.h"
#include "initramfs.h"
#include "store/folders.h"
#include "store/sparse.h"
#include "vm/vm.h"

enum {
    /* Raise it when a boot is made differently in a way that the rest of the key misses. */
    BOOT_PROCEDURE = 1,
    AGENT_SIZE_MAX = 64 * 1024 * 1024,
    LOCK_RETRY_MS = 100,
    LOCK_WAIT_MS = 600000,
};

struct boot {
    const struct shape *shape;
    struct image image;
    struct cache_entry entry;
    struct vmm_spec spec; /* owns its paths */

    /* Until it is acquired. */
    uint64_t began_ms;
    struct timer *retry;
    struct vm *vm;
    bool saved;
    boot_fn done;
    void *context;
};

static void forget_files(struct boot *boot)
{
    for (size_t i = 0; i < VMM_FILE_COUNT; i++) {
        free((char *)TAKE(boot->spec.files[i]));
    }
    cache_close(&boot->entry);
    image_close(&boot->image);
}

void boot_release(struct boot *boot)
{
    if (boot != NULL) {
        if (boot->entry.folder != NULL && !boot->entry.complete) {
            folder_discard(TAKE(boot->entry.folder));
        }
        forget_files(boot);
        free(boot);
    }
}

void boot_condemn(struct boot *boot)
{
    cache_condemn(&boot->entry);
    boot_release(boot);
}

const struct vmm_spec *boot_restore_spec(const struct boot *boot)
{
    return &boot->spec;
}

const char *boot_name(const struct boot *boot)
{
    return strrchr(boot->entry.folder, '/') + 1;
}

const char *boot_default_user(const struct boot *boot)
{
    return boot->image.default_user;
}

static void finish(void *context, const struct error *err)
{
    struct boot *boot = context;
    timer_free(TAKE(boot->retry));
    boot->spec.restore = true;
    boot->done(boot->context, err == NULL ? boot : NULL, err);
    if (err != NULL) {
        boot_release(boot);
    }
}

/* ---- On the thread pool ---- */

static struct digest key_for(const struct shape *shape, struct bytes agent)
{
    AUTO_BUFFER facts = {0};
    buffer_printf(&facts, "%d\n%s\n%" PRIu64 "\n%" PRIu64 "\n%s\n%s", BOOT_PROCEDURE,
                  shape->template_digest, shape->vcpus, shape->memory_mib, digest_sha256(agent).hex,
                  vmm_compatibility(vmm_host.nic));
    return digest_sha256(buffer_bytes(&facts));
}

static void name_files(struct boot *boot)
{
    static const char *const in_image[VMM_FILE_COUNT] = {
        [VMM_KERNEL] = "vmlinux",
        [VMM_ROOT] = "root.erofs",
        [VMM_SYSTEM] = "system.erofs",
    };
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        boot->spec.files[file] =
            in_image[file] != NULL ? text_format("%s/%s", boot->image.folder, in_image[file])
                                   : text_format("%s/%s", boot->entry.folder, vmm_file_name(file));
    }
}

static bool copy_blank_disk(const struct boot *boot, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/disk.ext4", boot->image.folder);
    AUTO_CLOSE int blank = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (blank < 0 || fstat(blank, &status) != 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    AUTO_CLOSE int disk = sparse_create(boot->spec.files[VMM_DISK], status.st_size, err);
    return disk >= 0 && sparse_copy(blank, disk, err);
}

static bool make_files(const struct boot *boot, struct bytes agent, struct error *err)
{
    const char *const *files = boot->spec.files;
    AUTO_FREE char *base = text_format("%s/boot.cpio", boot->image.folder);
    AUTO_CLOSE int memory =
        sparse_create(files[VMM_MEMORY], (off_t)(boot->shape->memory_mib * MIB), err);
    return memory >= 0 && file_replace(files[VMM_STATE], NO_BYTES, 0600, err) &&
           initramfs_write(files[VMM_INITRAMFS], base, agent, err) && copy_blank_disk(boot, err);
}

static bool look_up(void *context, struct error *err)
{
    struct boot *boot = context;
    AUTO_FREE char *path = text_format("%s/bin/warren-guest", folders.installation);
    AUTO_BUFFER agent = {0};
    if (!image_open(boot->shape->template_digest, &boot->image, err) ||
        !file_read(path, AGENT_SIZE_MAX, &agent, err)) {
        return false;
    }
    boot->entry.key = key_for(boot->shape, buffer_bytes(&agent));
    if (!cache_open(&boot->entry, err)) {
        return false;
    }
    name_files(boot);
    return boot->entry.complete || (cache_trim(settings.boot_cache_size, err) &&
                                    make_files(boot, buffer_bytes(&agent), err));
}

static bool seal(void *context, struct error *err)
{
    struct boot *boot = context;
    struct boot_manifest manifest = {
        .shape = *boot->shape,
        .vmm = vmm_host.driver,
        .accelerator = vmm_host.accelerator,
    };
    return cache_seal(&boot->entry, &manifest, err);
}

/* ---- Booting ---- */

static void on_vm_end(void *context, enum end_reason reason, const struct error *why)
{
    struct boot *boot = context;
    vm_free(TAKE(boot->vm));
    if (!boot->saved) {
        struct error err;
        error_set(&err, ERR_INTERNAL, "the guest did not boot: %s", why->message);
        finish(boot, &err);
        return;
    }
    log_info("booted in %" PRIu64 " ms", clock_steady_ms() - boot->began_ms);
    work_run(seal, finish, boot);
}

static void on_saved(void *context)
{
    struct boot *boot = context;
    boot->saved = true;
    vm_end(boot->vm, END_DELETED, &(struct error){.code = ERR_CANCELED});
}

static void on_frozen(void *context)
{
    struct boot *boot = context;
    vm_save(boot->vm, on_saved);
}

static void on_warm(void *context)
{
    struct boot *boot = context;
    vm_call(boot->vm, METHOD_PREPARE_SNAPSHOT, &(struct nothing){}, on_frozen);
}

static void on_booted(void *context)
{
    struct boot *boot = context;
    vm_call(boot->vm, METHOD_WARM_UP, &(struct nothing){}, on_warm);
}

static void on_looked_up(void *context, const struct error *err)
{
    struct boot *boot = context;
    if (err != NULL && err->code == ERR_BUSY && clock_steady_ms() - boot->began_ms < LOCK_WAIT_MS) {
        forget_files(boot);
        timer_start(boot->retry, LOCK_RETRY_MS);
    } else if (err != NULL && err->code != ERR_NO_TEMPLATE) {
        /* A missing or unreadable file here is the host's fault, and not the caller's. */
        struct error failure;
        error_set(&failure, ERR_INTERNAL, "cannot prepare a boot: %s", err->message);
        finish(boot, &failure);
    } else if (err != NULL || boot->entry.complete) {
        finish(boot, err);
    } else {
        log_info("booting %.19s with %" PRIu64 " vCPU and %" PRIu64 " MiB, for its first use",
                 boot->shape->template_digest, boot->shape->vcpus, boot->shape->memory_mib);
        boot->vm = vm_start(&boot->spec, on_booted, on_vm_end, boot);
    }
}

static void attempt(void *context)
{
    work_run(look_up, on_looked_up, context);
}

void boot_acquire(const struct shape *shape, boot_fn done, void *context)
{
    struct boot *boot = NEW(struct boot);
    boot->shape = shape;
    boot->entry.lock = -1;
    boot->spec = (struct vmm_spec){
        .vcpus = shape->vcpus,
        .memory_mib = shape->memory_mib,
        .nic = vmm_host.nic,
    };
    boot->began_ms = clock_steady_ms();
    boot->retry = timer_new(attempt, boot);
    boot->done = done;
    boot->context = context;
    attempt(boot);
}
