/* What tells one sandbox from another inside: its host name, machine-id and boot_id. */
#pragma once

#include "common/core/error.h"

/* Makes the files in /run that hold them. */
bool names_setup(struct error *err);

/* Points /etc/hosts, /etc/hostname, /etc/machine-id and /etc/resolv.conf at them. */
bool names_link_into_etc(struct error *err);

/* Call it after reseeding the kernel. It writes nothing to the disk. */
bool names_assign(const char *sandbox_id, struct error *err);

/* For a copy of a sandbox that has already run, and so may have read its boot_id. */
bool names_replace_boot_id(struct error *err);

/* Undoes a rehearsed names_assign. */
bool names_reset(struct error *err);
