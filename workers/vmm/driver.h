/* Between vmm.c, which has the process, its folder and the deadlines, and a kind of VMM. */
#pragma once

#include <uv.h>

#include "confine/confine.h"
#include "vmm.h"

struct vmm {
    const struct vmm_driver *driver;
    void *driver_state;
    char *folder;
    struct vmm_spec spec;           /* owns its paths; empty if adopted */
    struct namespace network;       /* ready for `launch`, if the spec has a NIC */
    struct confinement confinement; /* ready for `launch`, and for `attach` */

    /* The rest is vmm.c's own. */
    int pidfd;
    int output;
    uv_poll_t exit_watch;
    struct console *console;
    bool launching; /* the thread pool has it */
    bool starting;  /* its first call has not completed */
    bool killed;
    struct error failure; /* why vmm.c ended it, if it did */
    done_fn done;
    struct timer *deadline;
    vmm_exit_fn on_exit;
    void *context;
};

struct vmm_driver {
    const char *name;
    bool capture_cuts_channel;
    /* Finds the program, and appends what saved states depend on: version, devices, arguments. Sets
     * vmm_host.version and confine_host.jail. */
    bool (*setup)(struct buffer *fingerprint, struct error *err);
    /* Appends what else they depend on if the guest has a NIC. */
    void (*describe_nic)(struct buffer *fingerprint);
    /* On the thread pool. Starts the process on the files in its folder, with `output` as its
     * stdout and stderr, and returns a pidfd or -1. The disk is filled in afterwards. */
    int (*launch)(struct vmm *vmm, int output, struct error *err);
    /* Connects to the process, whether new or adopted. */
    bool (*attach)(struct vmm *vmm, struct error *err);
    void (*detach)(struct vmm *vmm);
    struct wire *(*dial)(struct vmm *vmm, struct error *err);
    /* Optional: what an exit status means, or NULL if nothing in particular. */
    const char *(*explain_status)(int status);

    /* Each of these leads to vmm_complete, later, unless the process hangs or exits. */
    void (*start)(struct vmm *vmm);
    void (*pause)(struct vmm *vmm);
    void (*resume)(struct vmm *vmm);
    void (*resize_disk)(struct vmm *vmm, uint64_t bytes);
    void (*save)(struct vmm *vmm);
    void (*capture)(struct vmm *vmm);
};

extern const struct vmm_driver firecracker_driver;
extern const struct vmm_driver qemu_driver;

/* NULL if this release has none of that name. */
const struct vmm_driver *vmm_driver_named(const char *name);

/* Gives the call in flight, from now, time to write all of the guest's memory to the disk. */
void vmm_allow_for_saving(struct vmm *vmm);

void vmm_signal(const struct vmm *vmm, int signal);

/* Completes the call in flight, if there is one. */
void vmm_complete(struct vmm *vmm, const struct error *err);

/* Opens a file of the VMM's folder. Returns -1 on failure. */
int vmm_open(const struct vmm *vmm, const char *name, int flags, struct error *err);
