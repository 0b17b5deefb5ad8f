/* A client of one repository in an image registry. It dials only what the operator's address rule
 * allows, and shows credentials only to the registry and to the token service that it names. */
#pragma once

#include "reference.h"
#include "templates/objects.h"

struct registry {
    char *origin;
    char *repository;
    bool is_mirror;
    char *basic;         /* the credentials as a header, or NULL */
    char *authorization; /* the header that the registry takes, or NULL */
};

/* Reads the settings, once, on the loop. */
bool registry_setup(struct error *err);

void registry_open(struct registry *registry, const struct reference *reference,
                   const struct build_source *source);
void registry_close(struct registry *registry);

/* `kind` is "manifests" or "blobs". The sink gets each byte once, however often it is retried. */
bool registry_get(struct registry *registry, const char *kind, const char *name, struct sink sink,
                  struct error *err);
