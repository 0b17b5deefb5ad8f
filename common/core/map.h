/* A table from text to pointers, in order of insertion until MAP_FOREACH_AFTER sorts it. It copies
 * keys, and owns no values. */
#pragma once

#include <stddef.h>

enum map_order {
    MAP_UNSORTED,
    MAP_ASCENDING,
    MAP_DESCENDING,
};

/* Starts zeroed. */
struct map {
    struct map_entry *entries;
    enum map_order order;
};

/* NULL if absent. */
void *map_get(const struct map *map, const char *key);

/* Adds or replaces. `value` is not NULL. */
void map_put(struct map *map, const char *key, void *value);

/* The value, which is first made of `size` zeroed bytes if there is none. For free(). */
void *map_ensure(struct map *map, const char *key, size_t size);

/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, const char *key);

size_t map_count(const struct map *map);
void map_clear(struct map *map);

/* Declares `variable`. The body may remove the current entry, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define MAP_FOREACH(type, variable, map) MAP_FOREACH_FROM(type, variable, (map)->entries)

/* The same in order of key, over what follows the key `after`, or over all if that is "". The map
 * stays sorted until it gets a new key, so each further page of a list costs only its own size. */
#define MAP_FOREACH_AFTER(type, variable, map, order, after) \
    MAP_FOREACH_FROM(type, variable, map_seek(map, order, after))

#define MAP_FOREACH_FROM(type, variable, first)                       \
    for (type *variable = NULL, *variable##_cursor = (type *)(first); \
         (variable = map_step(&variable##_cursor)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For those loops: the first cursor, and the value at a cursor, which moves on. */
struct map_entry *map_seek(struct map *map, enum map_order order, const char *after);
void *map_step(void *address_of_cursor);
