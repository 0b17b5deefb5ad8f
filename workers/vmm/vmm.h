/* One virtual machine monitor: a process that runs one guest and outlives the worker.
 *
 * All that belongs to it is in one folder, under fixed names, so a saved state holds no path and a
 * later worker can adopt it. It takes one call at a time. Each has a deadline, past which the VMM
 * is killed. */
#pragma once

#include "common/core/loop.h"
#include "common/host/digest.h"
#include "common/host/program.h"
#include "common/stream/wire.h"
#include "network/namespace.h"

struct vmm;

enum vmm_file {
    VMM_KERNEL,
    VMM_INITRAMFS,
    VMM_ROOT,
    VMM_SYSTEM,
    VMM_DISK,
    VMM_MEMORY,
    VMM_STATE,
    VMM_FILE_COUNT,
};

/* A file's name in a VMM's folder, and in the boot cache. */
const char *vmm_file_name(enum vmm_file file);

/* More in a VMM's folder: see vmm_spec and vmm_capture. */
#define VMM_OVERLAY_FILE "overlay"
#define VMM_CAPTURE_FILE "capture"
#define VMM_CHANGES_FILE "changes"

/* Beside an overlay, a driver may keep the whole memory that it stands for. That file is neither
 * synced nor checked, so it must not be left to a later worker. */
#define VMM_MERGED_SUFFIX ".merged"

struct vmm_spec {
    uint64_t vcpus;
    uint64_t memory_mib;
    /* A boot writes to its disk, memory and state, which must exist. A restore changes none of
     * them: it gets a copy of the disk, and copies pages of memory as it writes them. */
    bool restore;
    bool cold; /* it treats its files as a restore does, but loads no state, and so boots */
    bool nic;  /* in a network namespace of its own. A restore must match what was saved */
    const char *files[VMM_FILE_COUNT];
    const char *overlay; /* optional, for a restore: launcher/overlay.h, on the folder's device */
};

/* What this host runs guests with. Filled once by vmm_setup. */
extern struct vmm_host {
    const char *driver;
    struct version version;
    const char *accelerator;
    char *cpu_model;
    bool kvm;
    uint64_t tsc_khz;
    bool has_faulty_cmpxchg16b;  /* see qemu_arguments.c */
    char *fingerprint;           /* everything about the host that a saved boot depends on */
    struct digest compatibility; /* of the fingerprint */
    struct digest compatibility_with_nic;
    bool nic; /* new guests get one: see network_setup */
} vmm_host;

/* The tag of the snapshots that are taken here of such a guest, and that can be restored here. */
const char *vmm_compatibility(bool nic);

/* The VMM and the CPU of such a tag, in words; "" if it is not one of this host's as it is now. */
const char *vmm_describe(const char *compatibility);

/* Chooses the driver and the accelerator, and logs the choice. */
bool vmm_setup(struct error *err);

/* The process has gone, and any call in flight has completed. `why` says how, and what it last
 * wrote. The VMM is freed when this returns; its folder is the owner's to remove. */
typedef void (*vmm_exit_fn)(void *context, const struct error *why);

/* The detail of that `why`, if the host's kernel killed the process for its memory. */
#define VMM_OUT_OF_MEMORY_DETAIL "out_of_memory"

/* Makes `folder`, and completes once the guest's CPUs run. If that fails, on_exit follows. */
struct vmm *vmm_start(const char *folder, const struct vmm_spec *spec, done_fn done,
                      vmm_exit_fn on_exit, void *context);

/* Takes over from an earlier worker. Fails with ERR_NOT_FOUND if the process has gone. */
struct vmm *vmm_adopt(const char *folder, vmm_exit_fn on_exit, void *context, struct error *err);

/* Ends the process of a folder that nobody has adopted, and removes the folder. Blocks. */
bool vmm_remove(const char *folder, struct error *err);

/* These complete with the context given above. Pausing or resuming twice is harmless. */
void vmm_pause(struct vmm *vmm, done_fn done);
void vmm_resume(struct vmm *vmm, done_fn done);
void vmm_resize_disk(struct vmm *vmm, uint64_t disk_mib, done_fn done);

/* Stops a booted guest for good, and leaves it in its disk, memory and state files. */
void vmm_save(struct vmm *vmm, done_fn done);

/* Pauses the guest, and writes the state of its devices to VMM_CAPTURE_FILE. Whether or not that
 * fails, the guest can be resumed.
 *
 * If the folder has a VMM_CHANGES_FILE, its data is then every page that the guest has written
 * since its VMM started, and stays so until the next capture. If not, they are to be read from the
 * VMM. */
void vmm_capture(struct vmm *vmm, done_fn done);

/* Whether a capture ends the link to the agent, and loses what is on it. */
bool vmm_capture_cuts_channel(const struct vmm *vmm);

/* A link to the guest's agent. It may break at any time: close it and dial again. */
struct wire *vmm_dial(struct vmm *vmm, struct error *err);

/* Empty if it has no NIC, or is adopted. The caller may take it, once the guest's CPUs run. */
struct namespace *vmm_network(struct vmm *vmm);

/* Adds what the VMM and the guest's console last wrote to the message of `err`. */
void vmm_explain(struct vmm *vmm, struct error *err);

/* on_exit follows. */
void vmm_kill(struct vmm *vmm);
