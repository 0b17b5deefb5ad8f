/* What a build needs from this machine: a folder as its context, or an image's archive. It is read
 * once for its digest, and again only if the server lacks it, so no copy is ever made. */
#pragma once

#include "common/host/digest.h"
#include "ignore.h"

/* Starts zeroed. */
struct input {
    const char *path;
    bool is_folder;
    struct ignore_rules rules;
    struct digest digest;
    uint64_t size;
};

#define AUTO_INPUT __attribute__((cleanup(input_free))) struct input

/* These two borrow the path. DOCKERFILE.dockerignore comes before the folder's .dockerignore. */
bool input_open_context(struct input *input, const char *folder, const char *dockerfile,
                        struct error *err);
bool input_open_archive(struct input *input, const char *path, struct error *err);

bool input_upload(const struct input *input, struct error *err);

void input_free(struct input *input);
