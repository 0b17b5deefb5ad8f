/* What a sandbox's network keeps in its VM's folder. These block. */
#pragma once

#include "schemas/messages.h"

/* Stores the binding without what is secret in it. After a failure none is stored, which allows
 * nothing. */
bool network_save_binding(const char *vm_folder, const struct egress_binding *binding,
                          struct error *err);

/* For free(). If none can be read, it is one that allows nothing. */
struct egress_binding *network_load_binding(const char *vm_folder);

/* The file in which warren-egress keeps the log and the stand-ins. Returns -1 on failure. */
int network_open_journal(const char *vm_folder, const char *sandbox_id, struct error *err);

/* Links a sandbox's journal from its VM's folder into a snapshot's, or back. A journal that is not
 * there is no failure: another sandbox, or another host, begins a new one. */
void network_pass_journal(const char *from_folder, const char *to_folder, const char *sandbox_id);
