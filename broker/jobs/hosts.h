/* How much of each host jobs have taken. They get a share of its room, a few vCPUs for each core,
 * and a few starts at a time, so that a burst leaves it fit for interactive work. */
#pragma once

#include "nodes.h"

/* `needs` has its sizes filled in, as in a lane. */

/* Chooses among the hosts that take one more such job now. It changes nothing. */
bool hosts_choose(const struct sandbox_spec *needs, struct placement *placement, struct error *err);

/* The host that is likely to be the first with room for it, as jobs end, or NULL. */
struct node *hosts_await(const struct sandbox_spec *needs);

/* A kept host is neither chosen nor awaited, until hosts_open_all. */
void hosts_keep(struct node *node);
void hosts_open_all(void);

/* Whether some host could run it if that were idle. So it is while no host is known. */
bool hosts_could_run(const struct sandbox_spec *needs, struct error *err);

struct host_share;

/* Counts a job, as starting until host_share_started. */
struct host_share *host_share_take(const char *node, const struct sandbox_spec *needs);
void host_share_started(struct host_share *share);
void host_share_return(struct host_share *share, const struct sandbox_spec *needs);
