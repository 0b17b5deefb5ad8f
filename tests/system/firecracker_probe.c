/* Runs the worker's Firecracker driver on one VMM, with no guest and without looking for KVM.
 *
 * It takes the worker's flags, and a step on each line of stdin. It prints each outcome, and how
 * the VMM ended. At the end of its input it exits and leaves the VMM, as a worker that is killed
 * does. The files of a start are those of STATE_DIR/files. */
#include <stdio.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "store/folders.h"
#include "vmm/driver.h"
#include "vmm/launch.h"

enum {
    MEMORY_MIB = 8,
    RESIZED_DISK_MIB = 3,
};

static char step[64];
static char *folder;
static struct vmm *vmm;
static struct wire *wire;
static struct buffer greeting;
static struct task next;

static void take_step(void *context);

static void on_done(void *context, const struct error *err)
{
    printf("%s: %s\n", step, err == NULL ? "ok" : err->message);
    task_defer(&next, take_step, NULL);
}

static void on_vmm_exit(void *context, const struct error *why)
{
    struct error err;
    printf("exit: %s\n", why->message);
    fflush(stdout);
    daemon_exit(vmm_remove(folder, &err) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void start_vmm(void)
{
    AUTO_FREE char *overlay = text_format("%s/files/" VMM_OVERLAY_FILE, folders.state);
    struct vmm_spec spec = {
        .vcpus = 2,
        .memory_mib = MEMORY_MIB,
        .restore = !text_equal(step, "boot"),
        .cold = text_equal(step, "cold"),
        .nic = true,
        .overlay = text_equal(step, "wake") ? overlay : NULL,
    };
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        spec.files[file] = text_format("%s/files/%s", folders.state, vmm_file_name(file));
    }
    vmm = vmm_start(folder, &spec, on_done, on_vmm_exit, NULL);
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        free((char *)spec.files[file]);
    }
}

/* ---- One line each way over the channel ---- */

static void on_writable(void *context)
{
    wire->write(wire, &greeting);
}

static void on_broken(void *context, const struct error *err)
{
    wire->close(wire);
    on_done(NULL, err);
}

static void on_bytes(void *context, struct bytes bytes)
{
    printf("guest: %.*s", (int)bytes.size, (const char *)bytes.data);
    on_broken(NULL, NULL);
}

static void dial(void)
{
    static const struct wire_handler handler = {on_bytes, on_writable, on_broken};
    struct error err;
    wire = vmm_dial(vmm, &err);
    if (wire == NULL) {
        on_done(NULL, &err);
        return;
    }
    wire->handler = &handler;
    buffer_append_text(&greeting, "hello\n");
    on_writable(NULL);
}

/* ---- Steps ---- */

static void adopt(void)
{
    struct error err;
    vmm_host.driver = qemu_driver.name; /* only the record says which it is */
    vmm = vmm_adopt(folder, on_vmm_exit, NULL, &err);
    on_done(NULL, vmm == NULL ? &err : NULL);
}

static void take_step(void *context)
{
    if (scanf("%63s", step) != 1) {
        daemon_exit(EXIT_SUCCESS);
    } else if (text_is_one_of(step, (const char *[]){"boot", "restore", "wake", "cold", NULL})) {
        start_vmm();
    } else if (text_equal(step, "adopt")) {
        adopt();
    } else if (text_equal(step, "dial")) {
        dial();
    } else if (text_equal(step, "pause")) {
        vmm_pause(vmm, on_done);
    } else if (text_equal(step, "resume")) {
        vmm_resume(vmm, on_done);
    } else if (text_equal(step, "resize")) {
        vmm_resize_disk(vmm, RESIZED_DISK_MIB, on_done);
    } else if (text_equal(step, "save")) {
        vmm_save(vmm, on_done);
    } else if (text_equal(step, "capture")) {
        vmm_capture(vmm, on_done);
    } else {
        vmm_kill(vmm);
    }
}

static bool start(struct error *err)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    AUTO_BUFFER fingerprint = {0};
    if (!folders_open(err) || !confine_setup(true, err) || !launch_setup(err) ||
        !firecracker_driver.setup(&fingerprint, err)) {
        return false;
    }
    vmm_host.driver = firecracker_driver.name;
    folder = text_format("%s/vm_probe", folders.vms);
    task_defer(&next, take_step, NULL);
    return true;
}

int main(int argc, char **argv)
{
    static const struct daemon probe = {
        .program = PROGRAM_WORKER,
        .name = "firecracker-probe",
        .summary = "Runs the Firecracker driver, for tests.",
        .start = start,
    };
    daemon_run(&probe, argv);
}
