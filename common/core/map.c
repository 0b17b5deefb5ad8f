#include "map.h"

#include <string.h>
#include <uthash.h>

#include "memory.h"

struct map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct map_entry *find(const struct map *map, const char *key)
{
    struct map_entry *entry = NULL;
    HASH_FIND_STR(map->entries, key, entry);
    return entry;
}

void *map_get(const struct map *map, const char *key)
{
    const struct map_entry *entry = find(map, key);
    return entry == NULL ? NULL : entry->value;
}

void map_put(struct map *map, const char *key, void *value)
{
    struct map_entry *entry = find(map, key);
    if (entry == NULL) {
        size_t length = strlen(key);
        entry = memory_new(1, sizeof(*entry) + length + 1);
        memcpy(entry->key, key, length + 1);
        HASH_ADD_KEYPTR(hh, map->entries, entry->key, length, entry);
        map->order = MAP_UNSORTED;
    }
    entry->value = value;
}

void *map_ensure(struct map *map, const char *key, size_t size)
{
    void *value = map_get(map, key);
    if (value == NULL) {
        value = memory_new(1, size);
        map_put(map, key, value);
    }
    return value;
}

void *map_remove(struct map *map, const char *key)
{
    AUTO_FREE struct map_entry *entry = find(map, key);
    if (entry == NULL) {
        return NULL;
    }
    HASH_DEL(map->entries, entry);
    return entry->value;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->entries);
}

void map_clear(struct map *map)
{
    struct map_entry *entry = map->entries;
    HASH_CLEAR(hh, map->entries);
    while (entry != NULL) {
        struct map_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

static int compare(enum map_order order, const char *left, const char *right)
{
    return order == MAP_ASCENDING ? strcmp(left, right) : strcmp(right, left);
}

struct map_entry *map_seek(struct map *map, enum map_order order, const char *after)
{
    if (map->order != order) {
#define COMPARE_ENTRIES(left, right) compare(order, (left)->key, (right)->key)
        HASH_SORT(map->entries, COMPARE_ENTRIES);
        map->order = order;
    }
    if (after[0] == '\0') {
        return map->entries;
    }
    /* Only a key that has gone meanwhile needs a search from the start. */
    struct map_entry *entry = find(map, after);
    if (entry == NULL) {
        entry = map->entries;
    }
    while (entry != NULL && compare(order, entry->key, after) <= 0) {
        entry = entry->hh.next;
    }
    return entry;
}

void *map_step(void *address_of_cursor)
{
    const struct map_entry *entry = memory_take(address_of_cursor);
    if (entry == NULL) {
        return NULL;
    }
    memcpy(address_of_cursor, &entry->hh.next, sizeof(entry->hh.next));
    return entry->value;
}
