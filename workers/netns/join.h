#pragma once

#include <stdbool.h>

/* Moves this process, which must have one thread, into a network namespace. An ordinary user also
 * enters the user namespace that owns it. Returns false with errno set. */
bool netns_join(int namespace);
