/* Empties hosts. A running sandbox is suspended as displaced, and idling.h then wakes it wherever
 * there is room. A paused one is only suspended.
 *
 * A drain moves a sandbox only if another host could take it. An evacuation, which is for a host
 * that is about to stop, suspends them all. Jobs are not moved: a drain lets them finish, and an
 * evacuation ends their attempts as the loss of the host would. */
#pragma once

void drain_start(void);
