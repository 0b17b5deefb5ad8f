/* The template's files are fetched first. Then look_up finds the cache's entry, or prepares an
 * empty one. In that case the guest boots straight into the entry's files, warms up, runs its start
 * command, freezes, is saved and killed, and the entry is sealed. */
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
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "initramfs.h"
#include "store/folders.h"
#include "store/sparse.h"
#include "templates/template.h"
#include "templates/thread.h"
#include "vm/vm.h"

enum {
    /* Raise it when a boot is made differently in a way that the rest of the key misses. */
    BOOT_PROCEDURE = 2,
    AGENT_SIZE_MAX = 64 * 1024 * 1024,
    LOCK_RETRY_MS = 100,
    LOCK_WAIT_MS = 600000,
    SEED_SIZE = 32,
    /* For the guest to say why its ready check has not passed. */
    READY_MARGIN_MS = 30000,
};

struct boot {
    const struct shape *shape;
    struct template_files template;
    struct cache_entry entry;
    struct vmm_spec spec; /* owns its paths */

    /* Until it is acquired. */
    uint64_t began_ms;
    struct timer *retry;
    struct vm *vm;
    bool is_fetching;
    bool is_starting; /* the template's own commands run */
    struct error start_failure;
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
}

void boot_release(struct boot *boot)
{
    if (boot != NULL) {
        if (boot->entry.folder != NULL && !boot->entry.complete) {
            folder_discard(TAKE(boot->entry.folder));
        }
        forget_files(boot);
        template_close(&boot->template);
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
    const struct guest_template *description = boot->template.description;
    return description != NULL ? description->config.user : boot->template.stock.config->user;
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

static struct digest key_for(const struct boot *boot, struct bytes agent, struct bytes description)
{
    const struct shape *shape = boot->shape;
    AUTO_BUFFER facts = {0};
    buffer_printf(&facts, "%d\n%s\n%" PRIu64 "\n%" PRIu64 "\n%s\n%s", BOOT_PROCEDURE,
                  shape->template_digest, shape->vcpus, shape->memory_mib, digest_sha256(agent).hex,
                  vmm_compatibility(vmm_host.nic));
    if (description.size > 0) {
        buffer_printf(&facts, "\n%s\n", boot->template.stock.digest);
        buffer_append(&facts, description);
    }
    return digest_sha256(buffer_bytes(&facts));
}

static void name_files(struct boot *boot)
{
    const char **files = boot->spec.files;
    files[VMM_KERNEL] = text_format("%s/vmlinux", boot->template.stock.folder);
    files[VMM_ROOT] = text_copy(boot->template.root);
    files[VMM_SYSTEM] = text_copy(boot->template.system);
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        if (files[file] == NULL) {
            files[file] = text_format("%s/%s", boot->entry.folder, vmm_file_name(file));
        }
    }
}

static bool copy_blank_disk(const struct boot *boot, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/disk.ext4", boot->template.stock.folder);
    AUTO_CLOSE int blank = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (blank < 0 || fstat(blank, &status) != 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    AUTO_CLOSE int disk = sparse_create(boot->spec.files[VMM_DISK], status.st_size, err);
    return disk >= 0 && sparse_copy(blank, disk, err);
}

static bool make_files(const struct boot *boot, struct bytes agent, struct bytes description,
                       struct error *err)
{
    const char *const *files = boot->spec.files;
    AUTO_FREE char *base = text_format("%s/boot.cpio", boot->template.stock.folder);
    AUTO_CLOSE int memory =
        sparse_create(files[VMM_MEMORY], (off_t)(boot->shape->memory_mib * MIB), err);
    return memory >= 0 && file_replace(files[VMM_STATE], NO_BYTES, 0600, err) &&
           initramfs_write(files[VMM_INITRAMFS], base, agent, description, err) &&
           copy_blank_disk(boot, err);
}

static bool look_up(void *context, struct error *err)
{
    struct boot *boot = context;
    AUTO_FREE char *path = text_format("%s/bin/warren-guest", folders.installation);
    AUTO_BUFFER agent = {0};
    if (!file_read(path, AGENT_SIZE_MAX, &agent, err)) {
        return false;
    }
    AUTO_BUFFER description = {0};
    if (boot->template.description != NULL) {
        MESSAGE_ENCODE(guest_template, boot->template.description, &description);
    }
    boot->entry.key = key_for(boot, buffer_bytes(&agent), buffer_bytes(&description));
    if (!cache_open(&boot->entry, err)) {
        return false;
    }
    name_files(boot);
    return boot->entry.complete ||
           (cache_trim(settings.boot_cache_size, err) &&
            make_files(boot, buffer_bytes(&agent), buffer_bytes(&description), err));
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
    if (boot->start_failure.code != 0) {
        finish(boot, &boot->start_failure);
        return;
    }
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

static void on_started(void *context)
{
    struct boot *boot = context;
    boot->is_starting = false;
    struct error *failure = &boot->start_failure;
    if (failure->code == 0) {
        vm_call(boot->vm, METHOD_PREPARE_SNAPSHOT, &(struct nothing){}, on_frozen);
        return;
    }
    /* Its user needs only the guest's words, which follow the name of the call. */
    const char *words = strstr(failure->message, ": ");
    AUTO_FREE char *cause = text_copy(words != NULL ? words + strlen(": ") : failure->message);
    error_set(failure, ERR_BUILD_FAILED, "the template does not start: %s", cause);
    vm_end(boot->vm, END_START_FAILED, failure);
}

static uint64_t ready_timeout_ms(const struct boot *boot)
{
    const struct guest_template *description = boot->template.description;
    uint64_t timeout_ms = description == NULL ? 0 : description->config.ready_timeout_ms;
    return timeout_ms != 0 ? timeout_ms : READY_TIMEOUT_MS_DEFAULT;
}

static void on_warm(void *context)
{
    struct boot *boot = context;
    if (boot->template.description == NULL) {
        on_started(boot);
        return;
    }
    uint8_t seed[SEED_SIZE];
    random_fill(seed, sizeof(seed));
    struct bind_request request = {.unix_time_ns = clock_unix_ns(),
                                   .seed = BYTES_OF(seed, sizeof(seed))};
    boot->is_starting = true;
    vm_try_call(boot->vm, METHOD_START_TEMPLATE, &request, &boot->start_failure, on_started);
    vm_extend_call(boot->vm, ready_timeout_ms(boot) + READY_MARGIN_MS);
}

bool boot_is_waiting(const struct boot *boot)
{
    return boot->is_fetching || boot->is_starting;
}

void boot_abandon(struct boot *boot)
{
    if (boot->is_starting) {
        boot->is_starting = false;
        error_set(&boot->start_failure, ERR_UNAVAILABLE,
                  "a template's start was given up, as nothing waited for it");
        vm_end(boot->vm, END_DELETED, &boot->start_failure);
    }
}

static void on_booted(void *context)
{
    struct boot *boot = context;
    vm_call(boot->vm, METHOD_WARM_UP, &(struct nothing){}, on_warm);
}

static void on_looked_up(void *context, const struct error *err)
{
    struct boot *boot = context;
    if (err != NULL && err->code == ERR_BUSY &&
        clock_steady_ms() - boot->began_ms < LOCK_WAIT_MS + ready_timeout_ms(boot)) {
        forget_files(boot);
        timer_start(boot->retry, LOCK_RETRY_MS);
    } else if (err != NULL) {
        /* A missing or unreadable file here is the host's fault, and not the caller's. */
        struct error failure;
        error_set(&failure, ERR_INTERNAL, "cannot prepare a boot: %s", err->message);
        finish(boot, &failure);
    } else if (boot->entry.complete) {
        finish(boot, NULL);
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

static bool fetch(void *context, struct error *err)
{
    struct boot *boot = context;
    return template_open(boot->shape->template_digest, &boot->template, err);
}

static void on_fetched(void *context, const struct error *err)
{
    struct boot *boot = context;
    boot->is_fetching = false;
    boot->began_ms = clock_steady_ms();
    if (err != NULL) {
        finish(boot, err);
    } else {
        attempt(boot);
    }
}

struct boot *boot_acquire(const struct shape *shape, boot_fn done, void *context)
{
    struct boot *boot = NEW(struct boot);
    boot->shape = shape;
    boot->entry.lock = -1;
    boot->spec = (struct vmm_spec){
        .vcpus = shape->vcpus,
        .memory_mib = shape->memory_mib,
        .nic = vmm_host.nic,
    };
    boot->retry = timer_new(attempt, boot);
    boot->done = done;
    boot->context = context;
    boot->is_fetching = true;
    thread_run(fetch, NULL, on_fetched, boot);
    return boot;
}
