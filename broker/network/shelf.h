/* Records of one type, in memory and in Redis, each under a folder and a name. */
#pragma once

#include "common/core/map.h"
#include "schemas/messages.h"

struct shelf {
    message_type_fn type;
    const char *key_format; /* with one %s, for FOLDER/NAME */
    const char *set;
    struct map folders; /* of struct map */
};

/* Borrowed until it is replaced or removed. NULL if there is none. */
const void *shelf_get(const struct shelf *shelf, const char *folder, const char *name);

/* The folder's records by name. Never NULL. Add and remove only with the functions below. */
struct map *shelf_folder(const struct shelf *shelf, const char *folder);

/* Keeps a copy of a record that is in Redis already, and returns the copy. */
const void *shelf_remember(struct shelf *shelf, const char *folder, const char *name,
                           const void *record);

/* The same, and saves it. `record` may borrow from the one that it replaces. */
const void *shelf_put(struct shelf *shelf, const char *folder, const char *name,
                      const void *record);

void shelf_remove(struct shelf *shelf, const char *folder, const char *name);
