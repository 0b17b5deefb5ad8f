#pragma once

/* Has the worker give the memory that snapshots and builds have freed back to the host, whose
 * sandboxes need it. Call it before any thread starts. */
void heap_keep_trim(void);
