/* The snapshots that exist. Every change goes through here, and so into Redis. */
#pragma once

#include "nodes.h"

/* In the blob store, by id. */
#define SNAPSHOT_BLOB "snapshots/%s"

struct snapshot {
    struct snapshot_record *record;

    /* For upkeep.c and upload.c. */
    bool is_needed;
    bool is_wanted_in_store;
    bool is_busy; /* its object is being written or removed */
    uint64_t retry_at;
    uint64_t discarded_at; /* on the steady clock, when this broker first tried to remove it */
    size_t drops_awaited;
    bool has_unsure_holder;
};

/* Reads them from Redis. */
void catalog_load(task_fn done);

/* By id, the discarded ones included. */
const struct map *catalog_all(void);

/* NULL if there is none, or it is discarded. */
struct snapshot *snapshot_find(const char *id);

/* One of the tenant's listed snapshots, by its id or name. Fails with ERR_NOT_FOUND. */
struct snapshot *snapshot_find_listed(const char *tenant, const char *reference, struct error *err);

struct snapshot *snapshot_add(const struct snapshot_record *record);

/* After a change to a flag in snapshot->record. */
void snapshot_save(const struct snapshot *snapshot);

/* Forgets and frees it. */
void snapshot_erase(struct snapshot *snapshot);

/* Fails with ERR_QUOTA if the tenant may list no more. */
bool catalog_check_room(const char *tenant, struct error *err);

/* Lists it under `name`, which may be empty. An older snapshot gives the name up, and stays. */
void snapshot_list_as(struct snapshot *snapshot, const char *name);

/* What sandboxes that are made from it inherit. */
void snapshot_set_network(struct snapshot *snapshot, const struct sandbox_network *network);

void snapshot_set_holder(struct snapshot *snapshot, const char *node, bool holds_copy);

/* The handlers of CALL_FIND_SNAPSHOTS and CALL_DELETE_SNAPSHOT. */
void catalog_serve_find(struct bus_exchange *exchange, const void *request);
void catalog_serve_delete(struct bus_exchange *exchange, const void *request);
