/* The data directory of `warren up`:
 *
 *   format     the version of this layout
 *   key        the first operator's API key
 *   secrets-key  encrypts the secrets that are in Redis
 *   env        what clients need, while the cluster serves
 *   metrics-targets.json  where each daemon serves its metrics, with --metrics-listen
 *   run/       sockets, pid files and up.lock, while the cluster runs
 *   logs/      NAME.log for each daemon
 *   redis/     Redis's files
 *   blobs/     the blob store, unless a setting names another
 *   workers/   a state directory for each worker */
#pragma once

#include "keys.h"

/* Every path is absolute. */
struct data_dir {
    char *path;
    char *run;
    char *logs;
    char *redis;
    char *workers;
    char *env;
    char *key; /* the key itself */
    int lock;
    int ownership; /* see owner.h */
};

/* Makes it if need be, locks it, and clears what a killed `warren up` left. `path` is absolute. */
struct data_dir *data_dir_open(const char *path, struct error *err);

/* Writes `env`, and links to it from the place where the CLI looks. */
bool data_dir_publish(const struct data_dir *dir, const struct address *address, struct error *err);

/* Undoes data_dir_publish. */
void data_dir_withdraw(const struct data_dir *dir);

/* Removes run/, and unlocks. Takes NULL. */
void data_dir_close(struct data_dir *dir);
