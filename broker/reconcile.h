/* Compares what a worker runs with what Redis lists for it, so that nothing runs unlisted and
 * nothing listed is missing. */
#pragma once

#include "nodes.h"

/* Asks for the worker's inventory, now or after the one that is awaited. */
void reconcile_node(struct node *node);
