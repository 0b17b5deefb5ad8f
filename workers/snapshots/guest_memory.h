/* A guest's RAM, read from outside its VMM. These block. */
#pragma once

#include <sys/types.h>

#include "page_set.h"

struct guest_memory {
    pid_t pid;
    int pagemap;
    uint64_t address; /* in the VMM */
};

/* Finds the `size` bytes that the VMM of `vm_folder` maps. Close it even after a failure. */
bool guest_memory_open(struct guest_memory *memory, const char *vm_folder, uint64_t size,
                       struct error *err);
void guest_memory_close(struct guest_memory *memory);

/* Adds the pages that the guest has written since its VMM started. */
bool guest_memory_scan(const struct guest_memory *memory, struct page_set *written,
                       struct error *err);

/* Writes those pages to `file`, each at its own offset. */
bool guest_memory_copy(const struct guest_memory *memory, const struct page_set *pages, int file,
                       struct error *err);
