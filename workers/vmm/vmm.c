/* What all drivers share: the folder, the process, and a deadline on every call.
 *
 * A start makes its files and its process on the thread pool, and copies the disk while the VMM
 * loads its libraries. However a VMM ends, it leaves through finish(), once. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "confine/timer_thread.h"
#include "console.h"
#include "driver.h"
#include "oom.h"
#include "process.h"
#include "store/sparse.h"

enum {
    /* How many times longer than others a call may take if it writes out memory. */
    SAVE_PATIENCE = 4,
    SLOW_DISK_BYTES_PER_SECOND = 50 * MIB,
    /* Without reflinks, a launch may have the largest disk to copy. */
    LAUNCH_DEADLINE_MS = 3600000,
};

/* A named pipe, so that a later worker can read it too. */
static const char output_name[] = "output";

const char *vmm_file_name(enum vmm_file file)
{
    static const char *const names[VMM_FILE_COUNT] = {
        [VMM_KERNEL] = "kernel", [VMM_INITRAMFS] = "initramfs", [VMM_ROOT] = "root",
        [VMM_SYSTEM] = "system", [VMM_DISK] = "disk",           [VMM_MEMORY] = "memory",
        [VMM_STATE] = "state",
    };
    return names[file];
}

const struct vmm_driver *vmm_driver_named(const char *name)
{
    static const struct vmm_driver *const drivers[] = {&firecracker_driver, &qemu_driver};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (text_equal(drivers[i]->name, name)) {
            return drivers[i];
        }
    }
    return NULL;
}

int vmm_open(const struct vmm *vmm, const char *name, int flags, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", vmm->folder, name);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_system(err, errno, "cannot open %s", path);
    }
    return fd;
}

/* ---- Ending ---- */

static void release(struct vmm *vmm)
{
    descriptor_release(&vmm->pidfd);
    descriptor_release(&vmm->output);
    namespace_discard(&vmm->network);
    confine_forget(&vmm->confinement);
    for (size_t i = 0; i < VMM_FILE_COUNT; i++) {
        free((char *)vmm->spec.files[i]);
    }
    free((char *)vmm->spec.overlay);
    timer_free(vmm->deadline);
    free(vmm->folder);
    free(vmm);
}

static void on_watch_closed(uv_handle_t *watch)
{
    release(watch->data);
}

static void finish(struct vmm *vmm, struct error *why)
{
    if (vmm->failure.code != 0) {
        *why = vmm->failure;
    }
    vmm_explain(vmm, why);
    if (vmm->driver_state != NULL) {
        vmm->driver->detach(vmm);
    }
    console_free(TAKE(vmm->console));
    vmm_complete(vmm, why);
    vmm->on_exit(vmm->context, why);
}

/* A cgroup counts its own victims. Without one, there is only the host's count. */
static void blame_memory(const struct vmm *vmm, struct error *why)
{
    if (vmm->confinement.cgroup == NULL && oom_explains_death()) {
        error_set(why, ERR_INTERNAL, "the host's kernel killed the VMM for lack of memory");
        error_detail(why, VMM_OUT_OF_MEMORY_DETAIL);
    } else if (confine_explains_death(&vmm->confinement, why)) {
        error_detail(why, VMM_OUT_OF_MEMORY_DETAIL);
    }
}

static void on_process_exit(uv_poll_t *watch, int status, int events)
{
    struct vmm *vmm = watch->data;
    uv_close((uv_handle_t *)watch, on_watch_closed);
    struct error why;
    if (process_reap(vmm->pidfd, vmm->driver->explain_status, &why) && !vmm->killed) {
        blame_memory(vmm, &why);
    }
    finish(vmm, &why);
}

void vmm_signal(const struct vmm *vmm, int signal)
{
    process_signal(vmm->pidfd, signal);
}

void vmm_kill(struct vmm *vmm)
{
    vmm->killed = true;
    if (!vmm->launching && vmm->pidfd >= 0) {
        process_kill(vmm->pidfd);
    }
}

static void fail(struct vmm *vmm, const struct error *why)
{
    if (!vmm->killed) {
        vmm->failure = *why;
    }
    vmm_kill(vmm);
}

void vmm_explain(struct vmm *vmm, struct error *err)
{
    if (vmm->console != NULL) {
        console_explain(vmm->console, err);
    }
}

bool vmm_remove(const char *folder, struct error *err)
{
    AUTO_CLOSE int pidfd = process_find(folder, err);
    if (pidfd >= 0) {
        process_kill(pidfd);
    }
    bool has_gone = pidfd < 0 ? err->code == ERR_NOT_FOUND : process_await(pidfd, err);
    return has_gone && confine_release(folder, err) && folder_remove(folder, err);
}

/* ---- Calls ---- */

static void on_deadline(void *context)
{
    struct error why;
    error_set(&why, ERR_INTERNAL, "the VMM stopped answering");
    fail(context, &why);
}

static void begin_call(struct vmm *vmm, done_fn done, uint64_t deadline_ms)
{
    assert(vmm->done == NULL);
    vmm->done = done;
    timer_start(vmm->deadline, deadline_ms);
}

void vmm_allow_for_saving(struct vmm *vmm)
{
    AUTO_FREE char *path = text_format("%s/%s", vmm->folder, vmm_file_name(VMM_MEMORY));
    struct stat memory;
    uint64_t size = stat(path, &memory) == 0 ? (uint64_t)memory.st_size : 0;
    uint64_t rate = MIN(confine_host.disk_bytes_per_second, (uint64_t)SLOW_DISK_BYTES_PER_SECOND);
    timer_start(vmm->deadline, SAVE_PATIENCE * settings.vmm_timeout_ms + size * 1000 / rate);
}

/* The thread exists once the VMM has built its machine. */
static void confine_timer_thread(struct vmm *vmm)
{
    vmm->starting = false;
    if (vmm_host.kvm) {
        timer_thread_confine(&vmm->confinement);
    }
}

void vmm_complete(struct vmm *vmm, const struct error *err)
{
    if (vmm->starting && err == NULL) {
        confine_timer_thread(vmm);
    }
    done_fn done = vmm->done;
    vmm->done = NULL;
    timer_stop(vmm->deadline);
    if (done != NULL) {
        done(vmm->context, err);
    }
}

void vmm_pause(struct vmm *vmm, done_fn done)
{
    begin_call(vmm, done, settings.vmm_timeout_ms);
    vmm->driver->pause(vmm);
}

void vmm_resume(struct vmm *vmm, done_fn done)
{
    begin_call(vmm, done, settings.vmm_timeout_ms);
    vmm->driver->resume(vmm);
}

void vmm_resize_disk(struct vmm *vmm, uint64_t disk_mib, done_fn done)
{
    begin_call(vmm, done, settings.vmm_timeout_ms);
    vmm->driver->resize_disk(vmm, disk_mib * MIB);
}

void vmm_save(struct vmm *vmm, done_fn done)
{
    begin_call(vmm, done, SAVE_PATIENCE * settings.vmm_timeout_ms);
    vmm->driver->save(vmm);
}

void vmm_capture(struct vmm *vmm, done_fn done)
{
    begin_call(vmm, done, SAVE_PATIENCE * settings.vmm_timeout_ms);
    vmm->driver->capture(vmm);
}

bool vmm_capture_cuts_channel(const struct vmm *vmm)
{
    return vmm->driver->capture_cuts_channel;
}

struct wire *vmm_dial(struct vmm *vmm, struct error *err)
{
    return vmm->driver->dial(vmm, err);
}

struct namespace *vmm_network(struct vmm *vmm)
{
    return &vmm->network;
}

/* ---- Starting ---- */

static struct vmm *vmm_new(const char *folder, vmm_exit_fn on_exit, void *context)
{
    oom_watch();
    struct vmm *vmm = NEW(struct vmm);
    vmm->driver = vmm_driver_named(vmm_host.driver);
    vmm->folder = text_copy(folder);
    vmm->pidfd = -1;
    vmm->output = -1;
    vmm->network = NO_NAMESPACE;
    vmm->deadline = timer_new(on_deadline, vmm);
    vmm->on_exit = on_exit;
    vmm->context = context;
    return vmm;
}

/* As a file of the cache may be. One in a snapshot's folder is not, and needs a hard link, since
 * that folder goes once its sandbox runs. */
static bool is_never_linkable(int link_errno)
{
    return link_errno == EXDEV || link_errno == EPERM || link_errno == EMLINK;
}

/* A hard link keeps the file for as long as the VM needs it, whatever the cache does. */
static bool link_files(const struct vmm *vmm, struct error *err)
{
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        if (file == VMM_DISK && vmm->spec.restore) {
            continue;
        }
        const char *source = vmm->spec.files[file];
        AUTO_FREE char *path = text_format("%s/%s", vmm->folder, vmm_file_name(file));
        if (link(source, path) != 0 && (!is_never_linkable(errno) || symlink(source, path) != 0)) {
            return error_system(err, errno, "cannot link %s", source);
        }
    }
    AUTO_FREE char *overlay = text_format("%s/" VMM_OVERLAY_FILE, vmm->folder);
    return vmm->spec.overlay == NULL || link(vmm->spec.overlay, overlay) == 0 ||
           error_system(err, errno, "cannot link %s", vmm->spec.overlay);
}

static bool start_process(struct vmm *vmm, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", vmm->folder, output_name);
    if (mkfifo(path, 0600) != 0) {
        return error_system(err, errno, "cannot make %s", path);
    }
    /* The VMM's end is a reader too, so it gets no SIGPIPE while no worker listens. */
    AUTO_CLOSE int output = vmm_open(vmm, output_name, O_RDWR | O_NONBLOCK, err);
    vmm->output = output < 0 ? -1 : vmm_open(vmm, output_name, O_RDONLY | O_NONBLOCK, err);
    vmm->pidfd = vmm->output < 0 ? -1 : vmm->driver->launch(vmm, output, err);
    descriptor_release(&vmm->network.tap);
    if (!vmm->spec.restore) {
        /* Nobody will serve a boot's listeners, and its guest should learn that at once. */
        namespace_close(&vmm->network);
    }
    return vmm->pidfd >= 0;
}

static bool start_process_on_copy(struct vmm *vmm, struct error *err)
{
    AUTO_CLOSE int original = open(vmm->spec.files[VMM_DISK], O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (original < 0 || fstat(original, &status) != 0) {
        return error_system(err, errno, "cannot open %s", vmm->spec.files[VMM_DISK]);
    }
    AUTO_FREE char *path = text_format("%s/%s", vmm->folder, vmm_file_name(VMM_DISK));
    AUTO_CLOSE int copy = sparse_create(path, status.st_size, err);
    return copy >= 0 && start_process(vmm, err) && sparse_copy(original, copy, err);
}

static bool launch(void *context, struct error *err)
{
    struct vmm *vmm = context;
    if (mkdir(vmm->folder, 0700) != 0) {
        return error_system(err, errno, "cannot make %s", vmm->folder);
    }
    return confine_prepare(vmm->folder, vmm->spec.vcpus, vmm->spec.memory_mib, &vmm->confinement,
                           err) &&
           link_files(vmm, err) && (!vmm->spec.nic || namespace_take(&vmm->network, err)) &&
           (vmm->spec.restore ? start_process_on_copy(vmm, err) : start_process(vmm, err));
}

static void watch_process(struct vmm *vmm)
{
    vmm->console = console_new(descriptor_take(&vmm->output));
    uv_poll_init(uv_default_loop(), &vmm->exit_watch, vmm->pidfd);
    vmm->exit_watch.data = vmm;
    uv_poll_start(&vmm->exit_watch, UV_READABLE, on_process_exit);
}

static void on_launched(void *context, const struct error *err)
{
    struct vmm *vmm = context;
    struct error why = err != NULL ? *err : (struct error){0};
    vmm->launching = false;
    if (vmm->spec.nic) {
        namespace_restock();
    }
    if (vmm->pidfd < 0) {
        finish(vmm, &why);
        release(vmm);
        return;
    }
    watch_process(vmm);
    if (err != NULL || vmm->killed || !vmm->driver->attach(vmm, &why)) {
        fail(vmm, &why);
        return;
    }
    timer_start(vmm->deadline, settings.vmm_timeout_ms);
    vmm->driver->start(vmm);
}

struct vmm *vmm_start(const char *folder, const struct vmm_spec *spec, done_fn done,
                      vmm_exit_fn on_exit, void *context)
{
    struct vmm *vmm = vmm_new(folder, on_exit, context);
    vmm->spec = *spec;
    for (size_t i = 0; i < VMM_FILE_COUNT; i++) {
        vmm->spec.files[i] = text_copy(spec->files[i]);
    }
    vmm->spec.overlay = spec->overlay == NULL ? NULL : text_copy(spec->overlay);
    vmm->launching = true;
    vmm->starting = true;
    begin_call(vmm, done, LAUNCH_DEADLINE_MS);
    work_run(launch, on_launched, vmm);
    return vmm;
}

/* The host may have changed to another since that VMM started. */
static bool recall_driver(struct vmm *vmm, struct error *err)
{
    AUTO_FREE char *name = process_read_driver(vmm->folder, err);
    if (name == NULL) {
        return false;
    }
    vmm->driver = vmm_driver_named(name);
    return vmm->driver != NULL ||
           error_set(err, ERR_UNSUPPORTED, "this release has no driver for the VMM `%s`", name);
}

struct vmm *vmm_adopt(const char *folder, vmm_exit_fn on_exit, void *context, struct error *err)
{
    struct vmm *vmm = vmm_new(folder, on_exit, context);
    vmm->pidfd = confine_adopt(folder, &vmm->confinement, err) ? process_find(folder, err) : -1;
    if (vmm->pidfd < 0 && err->code == ERR_NOT_FOUND &&
        confine_explains_death(&vmm->confinement, err)) {
        err->code = ERR_NOT_FOUND;
        error_detail(err, VMM_OUT_OF_MEMORY_DETAIL);
    }
    vmm->output = vmm->pidfd < 0 ? -1 : vmm_open(vmm, output_name, O_RDONLY | O_NONBLOCK, err);
    if (vmm->output < 0 || !recall_driver(vmm, err) || !vmm->driver->attach(vmm, err)) {
        release(vmm);
        return NULL;
    }
    watch_process(vmm);
    return vmm;
}
