/* Syncs Redis's append-only files each second, from outside.
 *
 * With `appendfsync everysec`, Redis holds its writes back while it syncs, yet answers, so a kill
 * can lose what it acknowledged. With `no` it always writes first. This adds the missing bound on
 * what a power cut loses, without the cost of a sync in every request.
 *
 * It also keeps room on the disk for Redis's log. Without that, a full disk stops every write, and
 * with them the deletions that would end it. */
#pragma once

/* It goes on for the rest of the process's life. `folder` is Redis's own, and is copied. */
void redis_sync_start(const char *folder);
