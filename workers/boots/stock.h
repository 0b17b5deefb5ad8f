/* Builds a stock template from the recipe that was installed with this worker. */
#pragma once

/* Takes NULL. It runs the recipe once in this process's life, or again a while after a failure. The
 * recipe itself does nothing if the cache has its image. */
void stock_build(const char *name);

/* Why the last try failed, or NULL. */
const char *stock_problem(void);
