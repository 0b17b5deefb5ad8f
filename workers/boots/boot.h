/* A shape's saved boot, from which its VMs are restored. */
#pragma once

#include "schemas/messages.h"
#include "vmm/vmm.h"

struct boot;

/* The boot is the callee's to release, and is NULL on failure. */
typedef void (*boot_fn)(void *context, struct boot *boot, const struct error *err);

/* Takes it from the cache, after checking every byte, or else boots the shape and saves that.
 * `shape` is borrowed until the boot is released. */
void boot_acquire(const struct shape *shape, boot_fn done, void *context);

/* Takes NULL. */
void boot_release(struct boot *boot);

/* Releases a boot that does not restore, so that the shape boots afresh. */
void boot_condemn(struct boot *boot);

/* These results last until the release. */
const struct vmm_spec *boot_restore_spec(const struct boot *boot);
const char *boot_name(const struct boot *boot);
const char *boot_default_user(const struct boot *boot);
