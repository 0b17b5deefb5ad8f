/* Whether a server will do, by its answer to INFO. Pure. */
#pragma once

#include "common/core/error.h"

/* Fails for a server on which our scripts cannot run. */
bool redis_fitness_check(const char *info, struct error *err);

/* The policy by which it drops keys when it is full, for free(), or NULL if it drops none. */
char *redis_fitness_eviction(const char *info);
