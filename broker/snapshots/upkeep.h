/* The work on snapshots that nobody waits for: uploading them, and collecting what nothing refers
 * to, on hosts and in the blob store. */
#pragma once

#include <stdbool.h>

void upkeep_start(void);

/* A snapshot was made, or a reference to one may have gone. */
void upkeep_soon(void);

/* Whether there is a blob store, and it is this cluster's. */
bool upkeep_has_store(void);

/* False while Redis may have lost records, so that nothing is known to be unused. */
bool upkeep_may_collect(void);
