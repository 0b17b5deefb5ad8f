/* A sandbox's place at warren-egress. It keeps the gateway enforcing the sandbox's latest binding,
 * across restarts of the gateway, and stores that binding for a later worker. */
#pragma once

#include "common/core/loop.h"
#include "namespace.h"
#include "schemas/messages.h"

struct attachment;

/* Starts the link to the gateway. */
void attachments_setup(void);

/* All of it is copied. */
struct attachment_origin {
    const char *sandbox_id;
    const char *vm_folder;
    const struct egress_binding *binding;
    /* For a sandbox that comes from a snapshot. */
    const char *snapshot_folder;
    struct stand_in_list stand_ins;
};

/* Takes the listeners out of `namespace`. Until the gateway has them, the guest's traffic waits. */
struct attachment *attachment_new(const struct attachment_origin *origin,
                                  struct namespace *namespace);

/* For an earlier worker's VM, with the binding that it stored. Blocks. */
struct attachment *attachment_adopt(const char *sandbox_id, const char *vm_folder);

/* A binding with a lower revision changes nothing. */
void attachment_update(struct attachment *attachment, const struct egress_binding *binding);

/* Borrowed until the next update. */
const struct egress_binding *attachment_binding(const struct attachment *attachment);

/* Completes once the binding is stored and no other is in force: the gateway has it, or, unless
 * `needs_gateway`, there is no gateway. One call at a time. After a failure it keeps trying. */
void attachment_await(struct attachment *attachment, bool needs_gateway, done_fn done,
                      void *context);

/* Whether the gateway can be asked about the sandbox now. */
bool attachment_is_live(const struct attachment *attachment);

/* Cuts the sandbox off, and abandons any wait. Returns true if it has been freed. If not, it is
 * writing to the VM's folder: call it again from `on_idle`. */
bool attachment_close(struct attachment *attachment, task_fn on_idle, void *context);
