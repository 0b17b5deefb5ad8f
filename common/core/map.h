/* A table from text to pointers, in order of insertion. It copies keys, and owns no values. */
#pragma once

#include <stddef.h>

/* Starts zeroed. */
struct map {
    struct map_entry *entries;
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
#define MAP_FOREACH(type, variable, map)                                     \
    for (type *variable = NULL, *variable##_cursor = (type *)(map)->entries; \
         (variable = map_step(&variable##_cursor)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For MAP_FOREACH: the value at the cursor, which moves on. */
void *map_step(void *address_of_cursor);
