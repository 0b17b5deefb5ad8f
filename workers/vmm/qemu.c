/* The driver for QEMU's microvm machine.
 *
 * A boot runs with its memory in a shared file. Saving it is a migration that skips shared memory,
 * which leaves a few KiB of device state beside that file. A restore maps the same file privately
 * and loads that state, so it copies no memory.
 *
 * The worker makes QEMU's listening sockets itself. So it can connect and send a restore's
 * commands while QEMU is still starting, with nothing to poll for. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/vmm_programs.h"
#include "driver.h"
#include "launch.h"
#include "qemu_arguments.h"
#include "qmp.h"
#include "socket.h"

static const char monitor_name[] = "monitor.sock";
static const char channel_name[] = "channel.sock";

static const char *program;

/* What completes the call in flight. */
enum awaited {
    AWAIT_ANSWERS,
    AWAIT_RUNNING,
    AWAIT_SAVED,
};

struct qemu {
    struct qmp *monitor;
    enum awaited awaited;
    /* Connected before a state is loaded, so that the guest never sees its port close. */
    int first_channel;
};

static bool setup(struct buffer *fingerprint, struct error *err)
{
    program = qemu_find(&vmm_host.version, err);
    if (program == NULL) {
        return false;
    }
    struct stat status;
    if (stat(program, &status) != 0) {
        return error_system(err, errno, "cannot examine %s", program);
    }
    /* This tells builds apart, where a version number would not. */
    buffer_printf(fingerprint, "qemu %jd %jd\n", (intmax_t)status.st_size,
                  (intmax_t)status.st_mtime);
    AUTO_BUFFER arguments = {0};
    qemu_arguments(program, &(struct vmm_spec){.vcpus = VCPUS_MAX}, &arguments);
    buffer_printf(fingerprint, "%s\n", digest_sha256(buffer_bytes(&arguments)).hex);
    /* Only now, to keep it out of the fingerprint: no restore reads the kernel's command line. */
    vmm_host.has_faulty_cmpxchg16b = !vmm_host.kvm && version_is_before(vmm_host.version.text, "8");
    return launch_setup_jail(err);
}

static void describe_nic(struct buffer *fingerprint)
{
    AUTO_BUFFER arguments = {0};
    qemu_nic_arguments(&arguments);
    buffer_printf(fingerprint, "%s\n", digest_sha256(buffer_bytes(&arguments)).hex);
}

/* ---- Launching ---- */

static bool open_files(const struct vmm *vmm, int slots[SLOT_COUNT], struct error *err)
{
    const bool boot = !vmm->spec.restore;
    const struct {
        enum slot slot;
        enum vmm_file file;
        bool writable;
    } files[] = {
        {SLOT_KERNEL, VMM_KERNEL, false}, {SLOT_INITRAMFS, VMM_INITRAMFS, false},
        {SLOT_ROOT, VMM_ROOT, false},     {SLOT_SYSTEM, VMM_SYSTEM, false},
        {SLOT_DISK, VMM_DISK, true},      {SLOT_MEMORY, VMM_MEMORY, boot},
        {SLOT_STATE, VMM_STATE, false},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        slots[files[i].slot] =
            vmm_open(vmm, vmm_file_name(files[i].file), files[i].writable ? O_RDWR : O_RDONLY, err);
        if (slots[files[i].slot] < 0) {
            return false;
        }
    }
    if (vmm_host.kvm) {
        slots[SLOT_KVM] = open("/dev/kvm", O_RDWR | O_CLOEXEC);
        return slots[SLOT_KVM] >= 0 || error_system(err, errno, "cannot open /dev/kvm");
    }
    return true;
}

static bool open_snapshot_files(const struct vmm *vmm, int slots[SLOT_COUNT], struct error *err)
{
    if (vmm->spec.overlay != NULL) {
        slots[SLOT_OVERLAY] = vmm_open(vmm, VMM_OVERLAY_FILE, O_RDONLY, err);
        if (slots[SLOT_OVERLAY] < 0) {
            return false;
        }
    }
    slots[SLOT_CAPTURE] = vmm_open(vmm, VMM_CAPTURE_FILE, O_WRONLY | O_CREAT, err);
    return slots[SLOT_CAPTURE] >= 0;
}

static bool open_sockets(const struct vmm *vmm, int slots[SLOT_COUNT], struct error *err)
{
    slots[SLOT_MONITOR] = socket_listen(vmm->folder, monitor_name, err);
    if (slots[SLOT_MONITOR] >= 0) {
        slots[SLOT_CHANNEL] = socket_listen(vmm->folder, channel_name, err);
    }
    return slots[SLOT_CHANNEL] >= 0;
}

static int launch(struct vmm *vmm, int output, struct error *err)
{
    AUTO_BUFFER arguments = {0};
    qemu_arguments(program, &vmm->spec, &arguments);
    struct launch process = {
        .folder = vmm->folder,
        .driver = vmm->driver->name,
        .confinement = &vmm->confinement,
        .arguments = buffer_bytes(&arguments),
    };
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        process.slots[slot] = slot == SLOT_STDOUT || slot == SLOT_STDERR ? output : -1;
    }
    bool opened = open_files(vmm, process.slots, err) &&
                  open_snapshot_files(vmm, process.slots, err) &&
                  open_sockets(vmm, process.slots, err);
    process.slots[SLOT_TAP] = vmm->network.tap;
    process.slots[SLOT_NETWORK] = vmm->network.handle;
    int pidfd = opened ? launch_process(&process, err) : -1;
    for (size_t slot = SLOT_STDERR + 1; slot < SLOT_TAP; slot++) {
        descriptor_release(&process.slots[slot]);
    }
    return pidfd;
}

/* ---- The monitor ---- */

static void on_error(void *context, const struct error *err)
{
    vmm_complete(context, err);
}

static void on_idle(void *context)
{
    struct vmm *vmm = context;
    const struct qemu *qemu = vmm->driver_state;
    if (qemu->awaited == AWAIT_ANSWERS) {
        vmm_complete(vmm, NULL);
    }
}

static void on_event(void *context, const char *name, const json_t *data)
{
    struct vmm *vmm = context;
    const struct qemu *qemu = vmm->driver_state;
    if (qemu->awaited == AWAIT_RUNNING && text_equal(name, "RESUME")) {
        vmm_complete(vmm, NULL);
    } else if (qemu->awaited == AWAIT_SAVED && text_equal(name, "MIGRATION")) {
        const char *status = json_string_value(json_object_get(data, "status"));
        if (text_equal(status, "completed")) {
            vmm_complete(vmm, NULL);
        } else if (text_equal(status, "failed")) {
            struct error err;
            error_set(&err, ERR_INTERNAL, "QEMU could not save the guest's state");
            vmm_complete(vmm, &err);
        }
    }
}

static bool attach(struct vmm *vmm, struct error *err)
{
    static const struct qmp_handler handler = {on_error, on_idle, on_event};
    AUTO_CLOSE int channel = socket_connect(vmm->folder, channel_name, err);
    int monitor = channel < 0 ? -1 : socket_connect(vmm->folder, monitor_name, err);
    if (monitor < 0) {
        return false;
    }
    struct qemu *qemu = NEW(struct qemu);
    qemu->first_channel = descriptor_take(&channel);
    qemu->monitor = qmp_new(monitor, &handler, vmm);
    vmm->driver_state = qemu;
    return true;
}

static void detach(struct vmm *vmm)
{
    AUTO_FREE struct qemu *qemu = TAKE(vmm->driver_state);
    qmp_free(qemu->monitor);
    descriptor_release(&qemu->first_channel);
}

static struct wire *dial(struct vmm *vmm, struct error *err)
{
    struct qemu *qemu = vmm->driver_state;
    int fd = qemu->first_channel >= 0 ? descriptor_take(&qemu->first_channel)
                                      : socket_connect(vmm->folder, channel_name, err);
    return fd < 0 ? NULL : wire_from_descriptor(fd);
}

/* ---- Calls ---- */

static struct qmp *begin(struct vmm *vmm, enum awaited awaited)
{
    struct qemu *qemu = vmm->driver_state;
    qemu->awaited = awaited;
    return qemu->monitor;
}

static void enable_capability(struct qmp *monitor, const char *name)
{
    qmp_send(monitor, "migrate-set-capabilities",
             json_pack("{s:[{s:s, s:b}]}", "capabilities", "capability", name, "state", true));
}

static void start(struct vmm *vmm)
{
    if (!vmm->spec.restore || vmm->spec.cold) {
        /* It boots unasked, and the answer to our greeting shows that it has begun. */
        begin(vmm, AWAIT_ANSWERS);
        return;
    }
    struct qmp *monitor = begin(vmm, AWAIT_RUNNING);
    enable_capability(monitor, "x-ignore-shared");
    qmp_send(monitor, "migrate-incoming",
             json_pack("{s:o}", "uri", json_sprintf("fd:%d", SLOT_STATE)));
}

static void stop(struct vmm *vmm)
{
    qmp_send(begin(vmm, AWAIT_ANSWERS), "stop", NULL);
}

static void resume(struct vmm *vmm)
{
    qmp_send(begin(vmm, AWAIT_ANSWERS), "cont", NULL);
}

static void resize_disk(struct vmm *vmm, uint64_t bytes)
{
    qmp_send(begin(vmm, AWAIT_ANSWERS), "block_resize",
             json_pack("{s:s, s:I}", "node-name", QEMU_DISK_NODE, "size", (json_int_t)bytes));
}

static void save(struct vmm *vmm)
{
    struct qmp *monitor = begin(vmm, AWAIT_SAVED);
    struct error err;
    AUTO_CLOSE int state = vmm_open(vmm, vmm_file_name(VMM_STATE), O_WRONLY, &err);
    if (state < 0 || !qmp_send_descriptor(monitor, "state", state, &err)) {
        qmp_fail(monitor, &err);
        return;
    }
    qmp_send(monitor, "stop", NULL);
    enable_capability(monitor, "x-ignore-shared");
    enable_capability(monitor, "events");
    qmp_send(monitor, "migrate", json_pack("{s:s}", "uri", "fd:state"));
}

/* Unlike a migration, this command does not walk memory. It needs no Xen. A shorter state leaves
 * the end of an earlier one in the file, which loading never reaches. */
static void capture(struct vmm *vmm)
{
    struct qmp *monitor = begin(vmm, AWAIT_ANSWERS);
    qmp_send(monitor, "stop", NULL);
    qmp_send(monitor, "xen-save-devices-state",
             json_pack("{s:o, s:b}", "filename", json_sprintf(SLOT_PATH "%d", SLOT_CAPTURE), "live",
                       false));
}

const struct vmm_driver qemu_driver = {
    .name = "qemu",
    .setup = setup,
    .describe_nic = describe_nic,
    .launch = launch,
    .attach = attach,
    .detach = detach,
    .dial = dial,
    .start = start,
    .pause = stop,
    .resume = resume,
    .resize_disk = resize_disk,
    .save = save,
    .capture = capture,
};
