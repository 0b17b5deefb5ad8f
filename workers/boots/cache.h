/* The saved boots of a host, which all its workers share. These block. */
#pragma once

#include "common/host/digest.h"
#include "schemas/messages.h"

/* Begins with `lock` -1 and the rest zeroed. */
struct cache_entry {
    struct digest key;
    char *folder;
    int lock; /* keeps the entry from being evicted */
    bool complete;
};

/* Finds the sound entry for `entry->key`. If there is none, makes an empty one, for the caller to
 * fill and then seal or abandon. Fails with ERR_BUSY while another worker is at it. */
bool cache_open(struct cache_entry *entry, struct error *err);

/* Makes the entry complete. `description` lacks only its files. */
bool cache_seal(struct cache_entry *entry, const struct boot_manifest *description,
                struct error *err);

/* Makes a complete entry incomplete, so that the next cache_open replaces it. */
void cache_condemn(const struct cache_entry *entry);

/* Gives the entry up, and leaves the struct as it began. Does not block. */
void cache_close(struct cache_entry *entry);

/* Removes abandoned entries, and the least recently used ones beyond `limit`, unless in use. */
bool cache_trim(size_t limit, struct error *err);
