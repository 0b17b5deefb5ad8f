/* A VM's network namespace: its tap, no way out, and the listeners that all its traffic is led to.
 * The VMM lives in it, and it goes when the VMM and these descriptors have. */
#pragma once

#include "common/core/error.h"

/* Each descriptor is owned, or -1. */
struct namespace
{
    int handle;
    int tap;         /* until the VMM has it */
    int connections; /* TCP to any address and port */
    int queries;     /* UDP to port 53 of any address */
};

#define NO_NAMESPACE ((struct namespace){-1, -1, -1, -1})

/* Fills all four. The error names the remedy for a host that refuses. Blocks. */
bool namespace_create(struct namespace *namespace, struct error *err);

/* Making one takes a tenth of a VM's start, so a spare, which nothing has used, is kept ready.
 * The first is as namespace_create. The second, on the loop, makes a spare in the background. */
bool namespace_take(struct namespace *namespace, struct error *err);
void namespace_restock(void);

/* Opens new listeners in the namespace of a running VMM, and fills all but `tap`. Blocks. */
bool namespace_recover(struct namespace *namespace, const char *vm_folder, struct error *err);

/* Both leave NO_NAMESPACE. The first blocks, and the second closes in the background. */
void namespace_close(struct namespace *namespace);
void namespace_discard(struct namespace *namespace);
