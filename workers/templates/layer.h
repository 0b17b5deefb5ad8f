/* A template's layers, on this host. To the host they are only bytes with a digest. These run on a
 * thread of thread.h. */
#pragma once

#include "objects.h"
#include "shelf.h"

#define LAYER_PREFIX "layers/"

/* The digits of its digest, or NULL if its name is malformed. */
const char *layer_digits(const struct template_layer *layer);

/* The path of its file, for free(): a stock image's, or one that `holds` then keeps on the shelf.
 * Fails with ERR_TEMPLATE_DAMAGED if the store lacks it, or has other bytes under its name. */
char *layer_obtain(const struct template_layer *layer, struct object_right right,
                   struct holds *holds, struct error *err);

/* Puts on the shelf the `size` bytes that `produce` gives. `digest` is then theirs. If it was not
 * empty before, others are ERR_TEMPLATE_DAMAGED. */
typedef bool (*produce_fn)(void *context, struct sink sink, struct error *err);
bool layer_admit(uint64_t size, produce_fn produce, void *context, struct holds *holds,
                 struct digest *digest, struct error *err);

/* Gives `sink` that much of a file, from `offset` on. */
bool layer_pour(int fd, uint64_t offset, uint64_t size, struct sink sink, struct error *err);

/* Whether the layer's bytes are at that place in a file. */
bool layer_lies_at(const struct template_layer *layer, int fd, uint64_t offset);
