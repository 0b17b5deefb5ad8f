/* The driver for Firecracker.
 *
 * Every snapshot is a diff, which holds the pages written since the one before. A boot's one diff
 * is its whole memory. A sandbox lays each of its own over VMM_CHANGES_FILE, which so holds all
 * that it has written, whatever became of the snapshots in between.
 *
 * In 1.16, a resume holds vsock up until the guest acknowledges a reset, which only a snapshot
 * sends. So Firecracker is told to resume only after a snapshot, and never while it runs. A plain
 * pause stops the process instead, which writes nothing and keeps the connection. */
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "jail.h"
#include "programs.h"
#include "requests.h"
#include "vmm/process.h"
#include "vsock.h"

enum {
    /* A wait is looked at again after an eighth of what it has taken so far. */
    POLL_FRACTION = 8,
    POLL_MAX_MS = 50,
};

struct resize {
    struct vmm *vmm; /* NULL if it has gone meanwhile */
    char *path;
    uint64_t bytes;
};

struct firecracker {
    struct api *api;
    pid_t pid;
    bool has_snapshotted; /* since its CPUs last ran */
    bool may_be_saving;   /* for an earlier worker */
    struct resize *resize;

    /* For what it gives no notice of. */
    struct timer *poll;
    void (*look)(struct vmm *vmm);
    uint64_t waited_ms;
};

static struct firecracker *state_of(const struct vmm *vmm)
{
    return vmm->driver_state;
}

static void describe_machine(struct buffer *fingerprint, bool nic)
{
    struct api *api = api_new("", NULL);
    request_boot(api, &(struct vmm_spec){.nic = nic});
    api_describe(api, fingerprint);
    api_free(api);
}

static void describe_nic(struct buffer *fingerprint)
{
    describe_machine(fingerprint, true);
}

static bool setup(struct buffer *fingerprint, struct error *err)
{
    if (!firecracker_find(settings.firecracker, &firecracker_programs, err) ||
        !jail_check_host(err) || !programs_describe(fingerprint, err)) {
        return false;
    }
    describe_machine(fingerprint, false);
    vmm_host.version = firecracker_programs.version;
    confine_host.jail = true;
    log_info("the VMM is Firecracker %s, since this host has KVM and %s", vmm_host.version.text,
             firecracker_programs.firecracker);
    return true;
}

static const char *explain_status(int status)
{
    static const struct {
        int status;
        const char *meaning;
    } statuses[] = {
        {1, "Firecracker or its jailer met an error"},
        {2, "Firecracker met an error that it did not expect"},
        {148, "Firecracker made a system call that its seccomp filter forbids"},
        {149, "Firecracker could not read a page of the guest's memory (SIGBUS)"},
        {150, "Firecracker crashed (SIGSEGV)"},
        {151, "Firecracker passed its limit on the size of a file (SIGXFSZ)"},
        {152, "Firecracker was given a bad configuration"},
        {153, "Firecracker was given bad arguments"},
        {154, "Firecracker passed its limit on CPU time (SIGXCPU)"},
        {155, "Firecracker wrote to a closed pipe (SIGPIPE)"},
        {156, "Firecracker was hung up on (SIGHUP)"},
        {157, "Firecracker crashed (SIGILL)"},
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (statuses[i].status == status) {
            return statuses[i].meaning;
        }
    }
    return NULL;
}

/* ---- Attaching ---- */

static void on_poll(void *context)
{
    state_of(context)->look(context);
}

static void look_again(struct vmm *vmm, void (*look)(struct vmm *vmm))
{
    struct firecracker *firecracker = state_of(vmm);
    uint64_t delay_ms = MIN(1 + firecracker->waited_ms / POLL_FRACTION, (uint64_t)POLL_MAX_MS);
    firecracker->waited_ms += delay_ms;
    firecracker->look = look;
    timer_start(firecracker->poll, delay_ms);
}

static bool attach(struct vmm *vmm, struct error *err)
{
    pid_t pid = 0;
    if (!process_read_pid(vmm->folder, &pid, err)) {
        return false;
    }
    struct firecracker *firecracker = NEW(struct firecracker);
    firecracker->api = api_new(vmm->folder, vmm);
    firecracker->pid = pid;
    firecracker->may_be_saving = true;
    firecracker->poll = timer_new(on_poll, vmm);
    vmm->driver_state = firecracker;
    return true;
}

static void detach(struct vmm *vmm)
{
    AUTO_FREE struct firecracker *firecracker = TAKE(vmm->driver_state);
    api_free(firecracker->api);
    timer_free(firecracker->poll);
    if (firecracker->resize != NULL) {
        firecracker->resize->vmm = NULL;
    }
}

static struct wire *dial(struct vmm *vmm, struct error *err)
{
    return vsock_dial(vmm->folder, err);
}

static void complete(void *context, const json_t *answer, const struct error *err)
{
    vmm_complete(context, err);
}

/* ---- Starting ---- */

static void on_started(void *context, const json_t *answer, const struct error *err)
{
    struct error failure;
    if (err == NULL && !jail_take_socket(context, VSOCK_SOCKET_FILE, &failure)) {
        err = &failure;
    }
    vmm_complete(context, err);
}

static void start_once_listening(struct vmm *vmm)
{
    struct error err;
    if (!jail_take_socket(vmm, API_SOCKET_FILE, &err)) {
        if (err.code == ERR_NO_PATH) {
            look_again(vmm, start_once_listening);
        } else {
            vmm_complete(vmm, &err);
        }
        return;
    }
    struct api *api = state_of(vmm)->api;
    if (vmm->spec.restore && !vmm->spec.cold) {
        request_load(api);
    } else {
        request_boot(api, &vmm->spec);
    }
    request_rate_limits(api, &vmm->spec);
    api_send(api, on_started);
}

static void start(struct vmm *vmm)
{
    state_of(vmm)->may_be_saving = false;
    look_again(vmm, start_once_listening);
}

/* ---- Pausing and resuming ---- */

static void complete_once_stopped(struct vmm *vmm)
{
    if (process_has_stopped(state_of(vmm)->pid)) {
        vmm_complete(vmm, NULL);
    } else {
        look_again(vmm, complete_once_stopped);
    }
}

static void stop(struct vmm *vmm)
{
    vmm_signal(vmm, SIGSTOP);
    state_of(vmm)->waited_ms = 0;
    look_again(vmm, complete_once_stopped);
}

/* Even a snapshot that fails for lack of room has sent the reset. */
static void resume_after_snapshot(void *context, const json_t *answer, const struct error *err)
{
    struct firecracker *firecracker = state_of(context);
    firecracker->has_snapshotted = false;
    request_resume(firecracker->api);
    api_send(firecracker->api, complete);
}

static void resume_from_state(void *context, const json_t *answer, const struct error *err)
{
    struct firecracker *firecracker = state_of(context);
    firecracker->may_be_saving = false;
    const char *state = json_string_value(json_object_get(answer, "state"));
    if (err != NULL || !text_equal(state, "Paused")) {
        vmm_complete(context, err);
    } else if (firecracker->has_snapshotted) {
        resume_after_snapshot(context, NULL, NULL);
    } else {
        /* An earlier worker paused it, and may have died before its snapshot. */
        vmm_allow_for_saving(context);
        request_snapshot(firecracker->api, VMM_CAPTURE_FILE, VMM_CHANGES_FILE);
        api_send(firecracker->api, resume_after_snapshot);
    }
}

static void resume(struct vmm *vmm)
{
    if (state_of(vmm)->may_be_saving) {
        vmm_allow_for_saving(vmm);
    }
    vmm_signal(vmm, SIGCONT);
    request_state(state_of(vmm)->api);
    api_send(state_of(vmm)->api, resume_from_state);
}

/* ---- Saving ---- */

static void on_saved(void *context, const json_t *answer, const struct error *err)
{
    struct error failure;
    if (err == NULL && !jail_take_saved_files(context, &failure)) {
        err = &failure;
    }
    vmm_complete(context, err);
}

static void save(struct vmm *vmm)
{
    struct api *api = state_of(vmm)->api;
    vmm_allow_for_saving(vmm);
    request_pause(api);
    request_snapshot(api, vmm_file_name(VMM_STATE), vmm_file_name(VMM_MEMORY));
    api_send(api, on_saved);
}

static void on_captured(void *context, const json_t *answer, const struct error *err)
{
    state_of(context)->has_snapshotted = err == NULL;
    vmm_complete(context, err);
}

static void capture(struct vmm *vmm)
{
    struct api *api = state_of(vmm)->api;
    vmm_allow_for_saving(vmm);
    vmm_signal(vmm, SIGCONT);
    request_pause(api);
    request_snapshot(api, VMM_CAPTURE_FILE, VMM_CHANGES_FILE);
    api_send(api, on_captured);
}

/* ---- The disk ---- */

static bool resize_file(void *context, struct error *err)
{
    const struct resize *resize = context;
    return truncate(resize->path, (off_t)resize->bytes) == 0 ||
           error_system(err, errno, "cannot resize %s", resize->path);
}

static void on_file_resized(void *context, const struct error *err)
{
    AUTO_FREE struct resize *resize = context;
    free(resize->path);
    if (resize->vmm == NULL) {
        return;
    }
    struct firecracker *firecracker = state_of(resize->vmm);
    firecracker->resize = NULL;
    if (err != NULL) {
        vmm_complete(resize->vmm, err);
        return;
    }
    request_disk_rescan(firecracker->api);
    api_send(firecracker->api, complete);
}

static void resize_disk(struct vmm *vmm, uint64_t bytes)
{
    struct resize *resize = NEW(struct resize);
    *resize = (struct resize){
        .vmm = vmm,
        .path = text_format("%s/%s", vmm->folder, vmm_file_name(VMM_DISK)),
        .bytes = bytes,
    };
    state_of(vmm)->resize = resize;
    work_run(resize_file, on_file_resized, resize);
}

const struct vmm_driver firecracker_driver = {
    .name = "firecracker",
    .capture_cuts_channel = true,
    .setup = setup,
    .describe_nic = describe_nic,
    .launch = jail_launch,
    .attach = attach,
    .detach = detach,
    .dial = dial,
    .explain_status = explain_status,
    .start = start,
    .pause = stop,
    .resume = resume,
    .resize_disk = resize_disk,
    .save = save,
    .capture = capture,
};
