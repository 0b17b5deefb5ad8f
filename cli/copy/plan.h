/* docker cp's rules for where a copy lands. No I/O. */
#pragma once

#include "common/core/error.h"

/* One side of a copy: SANDBOX:PATH, or a path on this machine. */
struct place {
    char *sandbox; /* NULL: this machine */
    char *path;
};

#define AUTO_PLACE __attribute__((cleanup(place_free))) struct place

/* A local path that has a colon must have a slash before it, as in ./a:b. */
struct place place_parse(const char *text);
void place_free(struct place *place);

enum path_kind {
    PATH_ABSENT,
    PATH_FILE,
    PATH_FOLDER,
};

/* Sets `*name` to what the copy is called inside the destination, which is the caller's to free;
 * or to NULL if the destination itself receives the file, or the folder's contents. */
bool plan_copy(const char *source, enum path_kind source_kind, const char *destination,
               enum path_kind destination_kind, char **name, struct error *err);
