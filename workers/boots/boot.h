/* A shape's saved boot, from which its VMs are restored. */
#pragma once

#include "schemas/messages.h"
#include "vmm/vmm.h"

struct boot;

/* The boot is the callee's to release, and is NULL on failure. */
typedef void (*boot_fn)(void *context, struct boot *boot, const struct error *err);

/* Takes it from the cache, after checking every byte, or else boots the shape and saves that.
 * `shape` is borrowed until the boot is released. Until `done`, the result serves the next two. */
struct boot *boot_acquire(const struct shape *shape, boot_fn done, void *context);

/* Whether it waits for the blob store or for a template's ready check, which may take minutes. */
bool boot_is_waiting(const struct boot *boot);

/* Makes it fail, if it waits for that check. */
void boot_abandon(struct boot *boot);

/* Takes NULL. */
void boot_release(struct boot *boot);

/* Releases a boot that does not restore, so that the shape boots afresh. */
void boot_condemn(struct boot *boot);

/* These results last until the release. */
const struct vmm_spec *boot_restore_spec(const struct boot *boot);
const char *boot_name(const struct boot *boot);
const char *boot_default_user(const struct boot *boot);
