/* Has workers copy snapshots into the blob store. */
#pragma once

#include "catalog.h"

/* A connected node that has a copy, or NULL. */
struct node *upload_source(const struct snapshot *snapshot);

/* Begins the upload, unless it has to wait. A node does one at a time, so that it sends a shared
 * image only once. The snapshot is busy until the end, and then upkeep runs again. */
void upload_try(struct snapshot *snapshot);
