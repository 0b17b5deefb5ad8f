/* Empties hosts. A running sandbox is suspended as displaced, and idling.h then wakes it wherever
 * there is room. A paused one is only suspended.
 *
 * A drain moves a sandbox only if another host could take it. An evacuation, which is for a host
 * that is about to stop, suspends them all. Jobs are not moved: a drain lets them finish, and an
 * evacuation ends their attempts as the loss of the host would. A worker that is leaving has all
 * its sandboxes suspended, and its jobs finish. */
#pragma once

#include "nodes.h"

void drain_start(void);

/* It has no sandbox, and its snapshots are in the blob store, if there is one. */
bool drain_is_done(const struct node *node);
