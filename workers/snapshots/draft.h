/* The files of a snapshot while it is being taken. These block.
 *
 * A guest must be stopped for its copy to be true. To keep that short, draft_copy can also run
 * beforehand, so that the last call finds its room allocated and most of the disk in place. */
#pragma once

#include "guest_memory.h"
#include "local.h"

struct draft {
    /* The owner sets and frees these. */
    char *folder;
    char *vm_folder;
    bool ends_vm;
    struct snapshot_description description; /* but for its bases and sizes */

    struct base_names bases[BASE_COUNT];
    struct guest_memory memory;
    int changes;           /* instead of `memory`, if the VMM writes them out: see vmm_capture */
    struct page_set pages; /* those in the overlay */
    int overlay;
    int vm_disk;
    int disk; /* -1 if the snapshot takes over the VM's own */
};

void draft_init(struct draft *draft);

/* Makes the folder, and pins the bases. The guest may run. */
bool draft_begin(struct draft *draft, struct error *err);

/* Brings the disk up to date, and memory too unless the draft has `changes`. */
bool draft_copy(struct draft *draft, struct error *err);

/* Takes the pages that vm_capture has left, if it leaves any. The guest may run. */
bool draft_copy_changes(struct draft *draft, struct error *err);

/* Takes the state that vm_capture has left. */
bool draft_copy_devices(const struct draft *draft, struct error *err);

/* Makes it a snapshot, as local_seal does. The guest may run, unless the snapshot ends it. */
struct snapshot_manifest *draft_seal(struct draft *draft, struct error *err);

/* Leaves the folder. Does not block. */
void draft_close(struct draft *draft);
