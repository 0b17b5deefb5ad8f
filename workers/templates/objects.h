/* Templates' objects in the blob store, each reached by a grant from the broker. These run on a
 * thread of thread.h. A missing object is ERR_NOT_FOUND. */
#pragma once

#include "schemas/messages.h"

/* What the broker grants by: one of the two. */
struct object_right {
    const char *build_id;
    const char *template_digest;
};

/* Takes bytes that arrive in order. */
struct sink {
    bool (*write)(void *context, struct bytes bytes, struct error *err);
    void *context;
};

/* For a small object or document. Past `size_max` it fails with ERR_TOO_LARGE. */
struct gathering {
    struct buffer bytes;
    size_t size_max;
};
struct sink sink_gather(struct gathering *gathering);

bool object_read(struct object_right right, const char *name, struct sink sink, struct error *err);

/* Fails with ERR_NOT_FOUND unless the object has exactly that size. */
bool object_check_size(struct object_right right, const char *name, uint64_t size,
                       struct error *err);

bool object_write(struct object_right right, const char *name, struct bytes bytes,
                  struct error *err);
bool object_upload(struct object_right right, const char *name, const char *path, uint64_t size,
                   struct error *err);

/* Asks the broker. The result is for free(). */
struct template_descriptor *object_describe_template(const char *digest, struct error *err);
