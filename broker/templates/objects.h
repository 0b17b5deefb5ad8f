/* The objects of templates in the blob store. One is recorded before anyone may write it, and
 * forgotten only once it is removed, so none is ever lost track of. A name is KIND/HEX. */
#pragma once

#include "common/core/loop.h"
#include "common/core/map.h"
#include "schemas/messages.h"

#define UPLOAD_OBJECT "uploads/%s"

enum {
    /* Each has a record in the broker's memory, however small it is. */
    OBJECTS_PER_TENANT_MAX = 100000,
    /* Past this much of a limit, what is unused goes sooner. */
    CROWDED_PERCENT = 75,
};

struct object {
    struct object_record *record;
    char *key;
    bool is_needed; /* for collector.c */
    bool is_doomed;
    TAILQ_ENTRY(object) link;
};

void objects_load(task_fn done);

const struct map *objects_all(void);

bool object_name_is_valid(const char *name);

/* Its key in the blob store, for free(). */
char *object_key(const char *tenant, const char *name);

/* NULL if there is none. */
struct object *object_find(const char *tenant, const char *name);

/* Whether its removal has begun, so that any use of it must wait. */
bool object_is_going(const char *tenant, const char *name);

/* Saves it as used just now, and spares it if it was doomed. */
void object_touch(struct object *object);

/* Records it before a write. Fails with ERR_QUOTA. */
bool object_reserve(const char *tenant, const char *name, uint64_t size, struct error *err);

/* A client's whole upload, which counts as used. Fails with ERR_NOT_FOUND. */
struct object *object_use_upload(const char *tenant, const char *hex, struct error *err);

/* Whether the tenant has filled most of its share of the store. */
bool objects_are_crowded(const char *tenant);

/* Queues it for removal. */
void object_doom(struct object *object);
