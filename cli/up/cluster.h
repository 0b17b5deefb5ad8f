/* The processes of a local cluster, started and stopped in order. These calls turn the loop
 * themselves until they are done. */
#pragma once

#include "daemons.h"
#include "readiness.h"

/* Starts zeroed, with its first three fields set. */
struct cluster {
    const struct programs *programs;
    const struct data_dir *dir;
    const struct address *address;

    bool stop_requested; /* set it from a callback to end cluster_start early */
    struct readiness readiness;

    struct child **daemons; /* in the order started */
    size_t daemon_count;
};

/* Builds the image if need be, starts every daemon, and returns once sandboxes can be made. Until
 * then a daemon that ends is a failure; from then on it is restarted. Whatever the result, call
 * cluster_stop. */
bool cluster_start(struct cluster *cluster, struct error *err);

/* Suspends the sandboxes of a cluster that serves, for at most `suspend_timeout`. They run again
 * once it is started again. */
void cluster_suspend_sandboxes(struct cluster *cluster);

/* Ends every daemon and VM. Fails if a VM may be left. */
bool cluster_stop(struct cluster *cluster, struct error *err);
